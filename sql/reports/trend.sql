-- Is it getting better? Each run's versions on the same test clips, compared by paired bootstrap.
--   others: as in comparisons
SELECT
    run, compared.dataset, compared.version, truth, run_version, created_at AS trained_at,
    map, map_low, map_high, baseline, change, change_low, change_high, verdict,
    gain, gain_low, gain_high, gain_verdict, false_alarms_per_hour, background_hours,
    n_clips, n_groups, compared.left_out, overlap, not_ready, labels_left_out,
    measures, compared.simulated, compared_at
FROM comparisons AS compared
JOIN runs USING (run, run_version)
WHERE is_trend
ORDER BY run, compared.dataset, truth, position
