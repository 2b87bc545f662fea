-- A run's headline metrics on one dataset version or, given NULL, on each dataset's latest.
WITH means AS (
    SELECT
        dataset, version,
        max(value) FILTER (metric = 'map' AND truth = 'label') AS map,
        max(value) FILTER (metric = 'mauc' AND truth = 'label') AS mauc,
        max(value) FILTER (metric = 'accuracy') AS accuracy,
        max(value) FILTER (metric = 'map' AND truth = 'human') AS human_map,
        max(value) FILTER (metric = 'mauc' AND truth = 'human') AS human_mauc,
        max(n_clips) FILTER (metric = 'map' AND truth = 'human') AS human_clips
    FROM recent.metrics
    WHERE run = $run AND run_version = $run_version
    GROUP BY ALL
),

alarm_counts AS (
    SELECT
        dataset, version, hours, n_clips AS background_clips,
        min(alarms) AS alarms, max(alarms) - min(alarms) AS confirmed
    FROM recent.false_alarm_rates
    WHERE run = $run AND run_version = $run_version AND label IS NULL
    GROUP BY ALL
)

SELECT *
FROM evaluations
JOIN means USING (dataset, version)
LEFT JOIN alarm_counts USING (dataset, version)
WHERE
    run = $run AND run_version = $run_version
    AND coalesce(dataset = $dataset AND version = $version, latest)
ORDER BY dataset
