-- Each linear probe's expected recall and false alarms an hour, label by label.
--   others: as in operating_points
SELECT
    run, label, recall, false_alarms_per_hour, caveat, positive_groups, negative_hours, threshold,
    target_per_hour, simulated
FROM operating_points
WHERE latest AND study IS NULL
ORDER BY run, label
