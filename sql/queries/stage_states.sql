-- How each stage of each dataset last ended, in the order in which they first ran.
SELECT dataset, stage, arg_max(status, started_at) AS status, arg_max(job, started_at) AS job
FROM stages
-- A removed dataset's stages do not belong to a later dataset of the same name.
ANTI JOIN stored.removals AS removal
    ON kind = 'dataset' AND name = dataset AND was_latest AND removed_at > started_at
GROUP BY dataset, stage
ORDER BY min(started_at)
