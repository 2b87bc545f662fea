-- Each run's training curves.
--   epoch: the pass over the training clips, from 1
--   train_loss, val_loss: the loss on the training or the validation clips
--   val_map: mean average precision on the validation clips
--   seconds: how long it took
--   kept: whether the run has this epoch's weights
SELECT run, epoch, train_loss, val_loss, val_map, seconds, epoch = best_epoch AS kept
FROM stored.epochs
JOIN runs USING (run, run_version)
WHERE latest
