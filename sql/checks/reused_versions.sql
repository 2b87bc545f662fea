-- A run was trained or tested on other data than its dataset's version now holds.
WITH uses AS (
    SELECT run, run_version, dataset, version, created_at AS used_at FROM runs
    UNION ALL
    SELECT run, run_version, val_dataset, val_version, created_at FROM runs
    UNION ALL
    SELECT run, run_version, dataset, version, evaluated_at FROM stored.evaluations
)

SELECT run || '@' || run_version AS name, dataset, version
FROM uses
SEMI JOIN runs USING (run, run_version)
JOIN datasets USING (dataset, version)
WHERE used_at < datasets.created_at
