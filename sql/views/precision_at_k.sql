-- The share of each label's K best-scored clips that carry it. A null label is the mean.
-- Equal scores rank by clip id. `min_by` keeps 40 rows a label, where a window would sort them all.
WITH best AS (
    SELECT run, dataset, label, simulated, min_by(positive, (-score, clip_id), 40) AS top
    FROM scores
    GROUP BY ALL
    HAVING bool_or(positive)
),

ranked AS (
    SELECT * EXCLUDE (top), unnest(top) AS positive, generate_subscripts(top, 1) AS k FROM best
),

per_label AS (
    SELECT
        run, dataset, label, k, simulated,
        avg(positive::INTEGER) OVER (PARTITION BY run, dataset, label ORDER BY k) AS precision
    FROM ranked
)

SELECT
    run, dataset, 'clip' AS level, 'label' AS truth, label, k,
    avg(precision) AS precision, simulated
FROM per_label
GROUP BY run, dataset, k, simulated, ROLLUP (label)
