-- Each label's AP and AUC in each condition of a study, beside the baseline's.
--   kind: which study it is
--   place: the condition's position. The first is the baseline
--   level: the condition's padding or corruption rate
--   ap_ci, auc_ci, ap_change_ci: half the width of its 95 % confidence interval over seeds
--   baseline_ap, baseline_auc: the baseline's
--   ap_change: the mean difference in AP from the baseline, seed by seed
--   ap_change_percent: the same, as a percentage of the baseline
SELECT
    ap.study, ap.kind, ap.condition, ap.place, ap.level, ap.label,
    ap.mean AS ap, ap.mean_ci AS ap_ci, auc.mean AS auc, auc.mean_ci AS auc_ci,
    ap.baseline AS baseline_ap, auc.baseline AS baseline_auc,
    ap.change AS ap_change, ap.change_ci AS ap_change_ci, ap.change_percent AS ap_change_percent,
    ap.simulated
FROM study_effects AS ap
LEFT JOIN study_effects AS auc
    ON auc.study = ap.study AND auc.condition = ap.condition AND auc.label = ap.label
    AND auc.metric = 'auc'
WHERE ap.metric = 'ap'
