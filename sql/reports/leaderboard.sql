-- The runs side by side on each test set, best mAP first.
-- False alarms leave out those that annotators confirmed.
--   accuracy: on a single-label test set, the share of clips whose highest score is for their label
--   human_map, human_clips: mAP with annotators' votes as the ground truth, and its number of clips
--   left_out: test clips dropped for data leakage
--   model: the network, such as `probe`, `walnet` or `piczak`
--   trained_on: the training dataset and its version
--   false_alarms_per_hour: events detected for each hour of background test clips
--   background_hours: the hours of those clips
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
