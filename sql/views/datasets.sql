-- Every version of every dataset, and how it was made.
SELECT
    dataset, version, parent, parent_version, made_by, created_at, recipe, folds, simulated,
    version = max(version) OVER (PARTITION BY dataset) AS latest
FROM stored.datasets
