-- The epoch whose weights a run kept.
SELECT epoch, count(*) OVER () AS epochs, val_map, simulated
FROM stored.epochs
JOIN runs USING (run, run_version)
WHERE run = $run AND run_version = $run_version
QUALIFY epoch = best_epoch
