-- The ten best and ten worst labels by AP, for each run and test set. No label is listed twice.
--   among: `best` or `worst`
--   rank: the label's place by AP, from 1
WITH ranked AS (
    SELECT
        dataset, run, run_version, label, value AS ap, measures, simulated,
        row_number() OVER (PARTITION BY dataset, run ORDER BY value DESC, label) AS rank,
        count(*) OVER (PARTITION BY dataset, run) AS n_labels
    FROM recent.metrics
    WHERE latest AND metric = 'ap' AND truth = 'label'
)

SELECT
    ranked.dataset, run,
    if(2 * rank <= n_labels + 1, 'best', 'worst') AS among,
    rank, label, ap, study, measures, ranked.simulated
FROM ranked
JOIN runs USING (run, run_version)
WHERE rank <= 10 OR rank > n_labels - 10
ORDER BY measures DESC, ranked.dataset, run, rank
