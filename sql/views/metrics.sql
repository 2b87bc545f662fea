-- AP and AUC per label, their means, accuracy and false alarms, for every version.
-- The ground truth `human` is computed from the stored scores, so a new vote counts at once.
--   metric: `ap`, `auc`, `map`, `mauc`, `accuracy` or `false_alarms_per_hour`
--   label: the sound's name. Null is all labels together
--   value: the metric's value
--   hours: the hours of background in which false alarms were counted
WITH tied AS (
    SELECT
        run, run_version, dataset, version, label, score,
        count(*) AS n_scored,
        count(*) FILTER (list_contains(sounds, label_key(label))) AS n_positive
    FROM stored.scores
    JOIN (SELECT *, [label_key(each) FOR each IN heard] AS sounds FROM judged_clips)
        USING (dataset, version, clip_id)
    GROUP BY ALL
),

ranked AS (
    SELECT
        *,
        sum(n_positive) OVER so_far AS positive_so_far,
        sum(n_scored) OVER so_far AS scored_so_far
    FROM tied
    WINDOW so_far AS (PARTITION BY run, run_version, dataset, version, label ORDER BY score DESC)
),

per_label AS (
    SELECT
        run, run_version, dataset, version, label,
        sum(n_scored)::BIGINT AS n_clips,
        sum(n_positive * positive_so_far / scored_so_far) / sum(n_positive) AS ap,
        -- Mann-Whitney U: each negative counts the positives that score higher, and half of the ties.
        sum((n_scored - n_positive) * (positive_so_far - n_positive / 2))
        / nullif(sum(n_positive) * sum(n_scored - n_positive), 0) AS auc
    FROM ranked
    GROUP BY ALL
    HAVING sum(n_positive) > 0
),

all_metrics AS (
    SELECT *, 'label' AS truth FROM stored.metrics
    UNION ALL BY NAME
    SELECT
        run, run_version, dataset, version, 'human' AS truth, label, n_clips,
        if(label IS NULL, 'm', '') || measure AS metric,
        avg(value) AS value
    FROM per_label UNPIVOT (value FOR measure IN (ap, auc))
    GROUP BY run, run_version, dataset, version, n_clips, measure, ROLLUP (label)
    UNION ALL BY NAME
    SELECT
        run, run_version, dataset, version, truth, label, n_clips, hours,
        'false_alarms_per_hour' AS metric, per_hour AS value
    FROM false_alarm_rates
)

SELECT
    run, run_version, dataset, version, 'test' AS split, truth, metric, label, value,
    metric_row.n_clips, hours, if(truth = 'human', 'listeners', measures) AS measures,
    simulated, latest
FROM all_metrics AS metric_row
JOIN evaluations USING (run, run_version, dataset, version)
