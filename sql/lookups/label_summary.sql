-- AP and AUC of each label in one evaluation, best first.
SELECT
    label,
    max(value) FILTER (metric = 'ap') AS ap,
    max(value) FILTER (metric = 'auc') AS auc
FROM stored.metrics
WHERE
    run = $run AND run_version = $run_version AND dataset = $dataset AND version = $version
    AND label IS NOT NULL
GROUP BY label
ORDER BY ap DESC, label
