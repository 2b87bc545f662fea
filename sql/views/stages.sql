-- Each stage that had work to do, and how it ended.
SELECT
    job, stage, dataset,
    CASE
        WHEN status = 'running' AND attempt NOT IN (FROM stored.live_attempts) THEN 'interrupted'
        ELSE status
    END AS status,
    started_at, seconds, error
FROM stored.stages
QUALIFY row_number() OVER (
    PARTITION BY attempt, stage, dataset, started_at ORDER BY stages.status = 'running'
) = 1
