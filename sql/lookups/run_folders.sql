-- Where each version of each run keeps its weights.
SELECT run, run_version, folder, study
FROM runs
