-- Each label's metrics in one evaluation, best first. False alarms use votes if any exist.
SELECT
    label,
    max(value) FILTER (metric = 'ap' AND truth = 'label') AS ap,
    max(value) FILTER (metric = 'auc' AND truth = 'label') AS auc,
    max(value) FILTER (metric = 'ap' AND truth = 'human') AS human_ap,
    max(value) FILTER (metric = 'auc' AND truth = 'human') AS human_auc,
    arg_max(value, truth = 'human') FILTER (metric = 'false_alarms_per_hour')
        AS false_alarms_per_hour
FROM recent.metrics
WHERE
    run = $run AND run_version = $run_version AND dataset = $dataset AND version = $version
    AND label IS NOT NULL
GROUP BY label
ORDER BY ap DESC, label
