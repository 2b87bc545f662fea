-- Each run's losses and validation MAP by epoch, the newest run first. `kept` marks its weights.
SELECT run, epoch, train_loss, val_loss, val_map, kept, val_dataset, study, simulated
FROM epochs
JOIN runs USING (run)
WHERE latest
ORDER BY created_at DESC, run, epoch
