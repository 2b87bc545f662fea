-- The expected recall and false alarms of each label of a linear probe, by cross-validation.
--   recall: the share of its events that are detected, an upper bound
--   false_alarms_per_hour: this label's expected rate
--   target_per_hour: the rate that all labels together were allowed
--   positive_groups: the separate recordings that hold the sound
--   negative_hours: the hours of audio without it
--   caveat: why these estimates are weak
SELECT
    run, run_version, label, threshold, recall, false_alarms_per_hour, target_per_hour,
    positive_groups, negative_hours,
    CASE
        WHEN positive_groups < 8 THEN 'too few recordings of it'
        -- Below three expected alarms, the rate is an extrapolation.
        WHEN negative_hours * target_per_hour < 3 THEN 'too little audio without it'
        WHEN recall < 0.5 THEN 'cannot be told from other sounds'
    END AS caveat,
    study, simulated, latest
FROM stored.operating_points
JOIN runs USING (run, run_version)
