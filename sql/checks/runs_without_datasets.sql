-- A run was trained on a version of a dataset that is no longer there.
SELECT run || '@' || run_version AS name, dataset, version
FROM runs
ANTI JOIN datasets USING (dataset, version)
WHERE dataset IS NOT NULL
