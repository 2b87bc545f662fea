-- AP and AUC of each label, for each run and test set, best first.
SELECT
    dataset,
    run,
    label,
    max(value) FILTER (metric = 'ap') AS ap,
    max(value) FILTER (metric = 'auc') AS auc,
    study,
    measures,
    metrics.simulated
FROM metrics
JOIN (SELECT run, run_version, study FROM runs) USING (run, run_version)
WHERE latest AND label IS NOT NULL
GROUP BY ALL
ORDER BY measures DESC, dataset, run, ap DESC, label
