-- Each metric's mean over seeds and change from the baseline, with 95 % confidence intervals.
--   kind: which study it is
--   model: the model that the study trains
--   place: the condition's position. The first is the baseline
--   level: the condition's padding or corruption rate
--   metric: `ap` or `auc` for a label, `map` or `mauc` with a null label
--   is_audioset: whether the clips are AudioSet's
--   seeds: the number of runs
--   mean: the metric's mean over them
--   mean_ci, change_ci: half the width of its 95 % confidence interval
--   baseline: the baseline's mean
--   change: the mean difference from the baseline, seed by seed
--   change_percent: the same, as a percentage of the baseline
WITH paired AS (
    SELECT
        *,
        -- Runs of one seed start from the same weights, so the difference is taken seed by seed.
        max(value) FILTER (place = 1) OVER (PARTITION BY study, metric, label, seed) AS baseline
    FROM study_results
)

SELECT
    study, kind, condition, place, level, metric, label,
    count(*) AS seeds,
    avg(value) AS mean,
    any_value(t_95) * stddev_samp(value) / sqrt(count(*)) AS mean_ci,
    avg(baseline) AS baseline,
    if(place > 1, avg(value - baseline), NULL) AS change,
    if(place > 1, any_value(t_95) * stddev_samp(value - baseline) / sqrt(count(*)), NULL) AS change_ci,
    if(place > 1, 100 * avg(value - baseline) / avg(baseline), NULL) AS change_percent,
    max(n_clips) AS n_clips,
    is_audioset,
    simulated,
    model,
    dataset
FROM paired
GROUP BY study, kind, condition, place, level, metric, label, is_audioset, simulated, model, dataset
