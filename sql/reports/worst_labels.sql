-- Label noise by label: how many clips have a probability of a label error above 0.5.
--   clips: the label's audited clips
--   suspect, share: how many are probably wrong, and their share
--   mean_suspicion: the mean probability of a label error
--   most_often: the label that most often fits the suspect clips better
SELECT
    dataset,
    label,
    count(*) AS clips,
    count(*) FILTER (suspicion > 0.5) AS suspect,
    suspect / clips AS share,
    avg(suspicion) AS mean_suspicion,
    mode(better_label ORDER BY better_label) FILTER (suspicion > 0.5) AS most_often,
    simulated
FROM audit
WHERE judged
GROUP BY dataset, label, simulated
ORDER BY dataset, share DESC, mean_suspicion DESC, label
