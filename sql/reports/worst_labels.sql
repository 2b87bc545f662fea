-- The labels of each audited dataset, by how many of their clips are likelier wrong than right.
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
