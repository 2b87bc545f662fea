-- Every version of every trained model, and what it was trained on.
SELECT
    run, run_version, dataset, version, model, seed, best_epoch, study, condition, created_at,
    val_dataset, val_version, left_out, recipe, folder, simulated,
    run_version = max(run_version) OVER (PARTITION BY run) AS latest
FROM stored.runs
