-- The share of each label's K best-scored clips that carry it. A null label is the mean.
WITH ranked AS (
    SELECT
        run, dataset, label, positive, simulated,
        row_number() OVER (PARTITION BY run, dataset, label ORDER BY score DESC, clip_id) AS k
    FROM scores
    QUALIFY k <= 40 AND bool_or(positive) OVER (PARTITION BY run, dataset, label)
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
