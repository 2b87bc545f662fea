-- AP and AUC of each label, for each run and test set, best first, with those by annotators.
--   human_ap, human_auc: the same metric, with annotators' votes as the ground truth
SELECT
    dataset,
    run,
    label,
    max(value) FILTER (metric = 'ap' AND truth = 'label') AS ap,
    max(value) FILTER (metric = 'auc' AND truth = 'label') AS auc,
    max(value) FILTER (metric = 'ap' AND truth = 'human') AS human_ap,
    max(value) FILTER (metric = 'auc' AND truth = 'human') AS human_auc,
    study,
    evaluation.measures,
    evaluation.simulated
FROM recent.metrics
JOIN evaluations AS evaluation USING (run, run_version, dataset, version)
JOIN (SELECT run, run_version, study FROM runs) USING (run, run_version)
WHERE evaluation.latest AND metric IN ('ap', 'auc')
GROUP BY ALL
ORDER BY evaluation.measures DESC, dataset, run, ap DESC, label
