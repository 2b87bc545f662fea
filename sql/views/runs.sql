-- Every version of every trained model, and what it was trained on.
--   dataset: the dataset that it was trained on
--   model: the network, such as `probe`, `walnet` or `piczak`
--   best_epoch: the epoch whose weights were kept
--   val_dataset, val_version: the dataset that it was validated on
--   left_out: training clips dropped for data leakage
--   recipe: its training settings, as JSON
--   folder: where its weights are, relative to the workspace
SELECT
    run, run_version, dataset, version, model, seed, best_epoch, study, condition, created_at,
    val_dataset, val_version, left_out, recipe, folder, simulated,
    run_version = max(run_version) OVER (PARTITION BY run) AS latest
FROM stored.runs
