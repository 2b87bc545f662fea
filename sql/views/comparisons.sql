-- Runs compared on the same test clips, with 95 % confidence intervals by paired bootstrap.
-- `change` is in mAP since `baseline`, and `gain` since the first run.
--   comparison: the comparison's id
--   position: the run's place in it, from 1
--   map_low, map_high: the 95 % bootstrap confidence interval of `map`
--   baseline: the previous version of the run, or else the first run
--   change: the difference in mAP from `baseline`
--   change_low, change_high, gain_low, gain_high: its 95 % confidence interval, by paired bootstrap
--   verdict, gain_verdict: `better`, `worse` or `cannot tell yet`, by that interval
--   gain: the difference in mAP from the first run
--   false_alarms: events detected in background test clips
--   false_alarms_per_hour: the same, for each hour of them
--   background_hours: the hours of those clips
--   n_groups: the test clips' groups, which the bootstrap resamples
--   left_out: test clips dropped for data leakage into any of the runs
--   labels: the labels that were compared
--   labels_left_out: those that not every run knows
--   is_trend: whether the report draws this series
--   compared_at: when it was made (UTC)
SELECT
    comparison, standing.dataset, standing.version, truth, position, run, run_version,
    map, map_low, map_high,
    CASE
        WHEN is_series THEN lag(run || '@' || run_version) OVER in_order
        WHEN position > 1 THEN first(run || '@' || run_version) OVER in_order
    END AS baseline,
    change, change_low, change_high, verdict,
    gain, gain_low, gain_high, gain_verdict,
    false_alarms / background_hours AS false_alarms_per_hour, false_alarms, background_hours,
    n_clips, n_groups, whole.left_out, overlap, not_ready, labels, labels_left_out,
    CASE
        WHEN truth = 'human' THEN 'listeners'
        WHEN labelled_by_query THEN 'agreement with the query'
        ELSE 'test labels'
    END AS measures,
    bool_or(runs.simulated OR datasets.simulated) OVER (PARTITION BY comparison) AS simulated,
    is_trend, compared_at
FROM stored.standings AS standing
JOIN stored.comparisons AS whole USING (comparison)
JOIN runs USING (run, run_version)
JOIN datasets ON datasets.dataset = standing.dataset AND datasets.version = standing.version
WINDOW in_order AS (PARTITION BY comparison, truth ORDER BY position)
