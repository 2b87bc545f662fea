-- A run was evaluated on a version of a dataset that is no longer there.
SELECT run || '@' || run_version AS name, dataset, version
FROM stored.evaluations
SEMI JOIN runs USING (run, run_version)
ANTI JOIN datasets USING (dataset, version)
