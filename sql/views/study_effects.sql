-- Each metric's mean over seeds and its change from the baseline, with 95 % intervals (± ci).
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
    simulated
FROM paired
GROUP BY study, kind, condition, place, level, metric, label, is_audioset, simulated
