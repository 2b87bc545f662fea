-- The ten largest relative drops in AP, among labels whose baseline AP is above the baseline mAP.
-- The weak-label paper's tables IV, V, VI and IX. A null label is the mean of the ten.
--   others: as in study_labels
WITH compared AS (
    SELECT *
    FROM study_labels
    WHERE place > 1
    QUALIFY
        baseline_ap > avg(baseline_ap) OVER (PARTITION BY study, condition)
        -- The paper shows corruption at r = 30. A grid without it shows its nearest rate.
        AND (kind <> 'corruption' OR level = arg_min(level, (abs(level - 30), level)) OVER (PARTITION BY study))
),

largest AS (
    SELECT
        *,
        row_number() OVER (PARTITION BY study, condition ORDER BY ap_change_percent, label) AS rank
    FROM compared
    WHERE ap_change < 0
    QUALIFY rank <= 10
)

SELECT
    study, condition, label,
    avg(baseline_ap) AS baseline_ap,
    avg(baseline_auc) AS baseline_auc,
    avg(ap) AS ap,
    avg(auc) AS auc,
    avg(ap_change) AS ap_change,
    if(label IS NULL, NULL, avg(ap_change_ci)) AS ap_change_ci,
    avg(ap_change_percent) AS ap_change_percent,
    simulated
FROM largest
GROUP BY study, condition, place, simulated, ROLLUP (label)
ORDER BY study, place, label IS NULL, min(rank)
