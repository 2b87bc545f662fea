-- AP and AUC per label, their means, accuracy and false alarms, for every version.
-- The truth `human` is worked out here from the stored scores, so a new vote counts at once.
WITH tied AS (
    SELECT
        run, run_version, dataset, version, label, score,
        count(*) AS taken,
        count(*) FILTER (list_contains(sounds, label_key(label))) AS found
    FROM stored.scores
    JOIN (SELECT *, [label_key(each) FOR each IN heard] AS sounds FROM judged_clips)
        USING (dataset, version, clip_id)
    GROUP BY ALL
),

ranked AS (
    SELECT
        *,
        sum(found) OVER so_far AS found_so_far,
        sum(taken) OVER so_far AS taken_so_far
    FROM tied
    WINDOW so_far AS (PARTITION BY run, run_version, dataset, version, label ORDER BY score DESC)
),

per_label AS (
    SELECT
        run, run_version, dataset, version, label,
        sum(taken)::BIGINT AS n_clips,
        sum(found * found_so_far / taken_so_far) / sum(found) AS ap,
        -- Each negative clip loses to the positives above it, and to half of those beside it.
        sum((taken - found) * (found_so_far - found / 2))
        / nullif(sum(found) * sum(taken - found), 0) AS auc
    FROM ranked
    GROUP BY ALL
    HAVING sum(found) > 0
),

figures AS (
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
    figure.n_clips, hours, if(truth = 'human', 'listeners', measures) AS measures, simulated, latest
FROM figures AS figure
JOIN evaluations USING (run, run_version, dataset, version)
