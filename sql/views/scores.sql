-- Each test clip's score for each label, and whether it carries that label.
SELECT run, dataset, clip_id, label, score, positive, simulated
FROM stored.scores
JOIN evaluations USING (run, run_version, dataset, version)
WHERE latest
