-- A run's headline figures on one version of a dataset or, given NULL, on each one's latest.
WITH means AS (
    SELECT
        dataset, version,
        max(value) FILTER (metric = 'map') AS map,
        max(value) FILTER (metric = 'mauc') AS mauc,
        max(value) FILTER (metric = 'accuracy') AS accuracy
    FROM stored.metrics
    WHERE run = $run AND run_version = $run_version
    GROUP BY ALL
)

SELECT evaluations.*, map, mauc, accuracy
FROM evaluations
JOIN means USING (dataset, version)
WHERE
    run = $run AND run_version = $run_version
    AND coalesce(dataset = $dataset AND version = $version, latest)
ORDER BY dataset
