-- Where each version of each trained run keeps its weights.
SELECT run, run_version, folder, study
FROM runs
WHERE folder IS NOT NULL
