-- The runs side by side on each test set, best mAP first.
-- False alarms leave out those that annotators confirmed.
SELECT
    evaluation.dataset,
    run,
    max(value) FILTER (metric = 'map' AND truth = 'label') AS map,
    max(value) FILTER (metric = 'mauc' AND truth = 'label') AS mauc,
    max(value) FILTER (metric = 'accuracy') AS accuracy,
    max(value) FILTER (metric = 'map' AND truth = 'human') AS human_map,
    max(figure.n_clips) FILTER (metric = 'map' AND truth = 'human') AS human_clips,
    arg_max(value, truth = 'human') FILTER (metric = 'false_alarms_per_hour')
        AS false_alarms_per_hour,
    max(hours) AS background_hours,
    evaluation.n_clips,
    evaluation.left_out,
    model,
    runs.dataset || '@' || runs.version AS trained_on,
    study,
    evaluation.measures,
    evaluation.simulated
FROM evaluations AS evaluation
JOIN recent.metrics AS figure USING (run, run_version, dataset, version)
JOIN runs USING (run, run_version)
WHERE evaluation.latest AND label IS NULL
GROUP BY ALL
ORDER BY evaluation.measures DESC, evaluation.dataset, map DESC, run
