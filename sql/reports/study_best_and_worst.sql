-- A study's best and worst ten labels by AP. A null label is the mean of the ten.
-- The weak-label paper's table II for the baseline, and its table VIII for the wild crawl.
--   among: `best` or `worst`
--   curated_ap, curated_auc: in `study wild`, the same metric after training on curated clips
--   others: as in study_labels
WITH ranked AS (
    SELECT
        *,
        row_number() OVER (PARTITION BY study ORDER BY ap DESC, label) AS rank,
        count(*) OVER (PARTITION BY study) AS labels
    FROM study_labels
    WHERE place = if(kind = 'wild', 2, 1)
),

ends AS (
    SELECT *, if(rank <= (labels + 1) // 2, 'best', 'worst') AS "among"
    FROM ranked
    WHERE rank <= 10 OR rank > labels - 10
)

SELECT
    study, condition, among, label,
    avg(ap) AS ap,
    if(label IS NULL, NULL, avg(ap_ci)) AS ap_ci,
    avg(auc) AS auc,
    if(label IS NULL, NULL, avg(auc_ci)) AS auc_ci,
    avg(baseline_ap) FILTER (kind = 'wild') AS curated_ap,
    avg(baseline_auc) FILTER (kind = 'wild') AS curated_auc,
    simulated
FROM ends
GROUP BY study, condition, among, simulated, ROLLUP (label)
ORDER BY study, among, label IS NULL, min(rank)
