-- Each run's training curves.
SELECT run, epoch, train_loss, val_loss, val_map, seconds, epoch = best_epoch AS kept
FROM stored.epochs
JOIN runs USING (run, run_version)
WHERE latest
