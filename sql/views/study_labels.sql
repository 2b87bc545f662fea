-- Each label's AP and AUC in each condition of a study, beside the baseline's.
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
