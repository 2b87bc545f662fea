-- The runs side by side on each test set, best MAP first.
SELECT
    evaluation.dataset,
    run,
    max(value) FILTER (metric = 'map') AS map,
    max(value) FILTER (metric = 'mauc') AS mauc,
    max(value) FILTER (metric = 'accuracy') AS accuracy,
    evaluation.n_clips,
    evaluation.left_out,
    model,
    runs.dataset || '@' || runs.version AS trained_on,
    study,
    measures,
    evaluation.simulated
FROM evaluations AS evaluation
JOIN stored.metrics USING (run, run_version, dataset, version)
JOIN runs USING (run, run_version)
WHERE evaluation.latest
GROUP BY ALL
ORDER BY measures DESC, evaluation.dataset, map DESC, run
