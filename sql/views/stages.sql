-- Each stage that had work to do, and how it ended.
--   stage: such as `fetch`, `features` or `train`
--   status: `running`, `done`, `failed`, `blocked`, `interrupted`, or `refused` for bad input
--   seconds: how long it took
--   error: why it stopped
WITH latest AS (
    SELECT *
    FROM stored.stages
    QUALIFY row_number() OVER (
        PARTITION BY attempt, stage, dataset, started_at ORDER BY status = 'running'
    ) = 1
),

timed AS (
    SELECT
        *,
        sum(if(stage = 'fetch', seconds, 0)) OVER (PARTITION BY attempt, dataset) AS fetching_s
    FROM latest
)

SELECT
    job, stage, dataset,
    CASE
        WHEN status = 'running' AND attempt NOT IN (FROM stored.live_attempts) THEN 'interrupted'
        ELSE status
    END AS status,
    started_at,
    -- A crawl's fetches run inside it, and have rows of their own.
    if(stage = 'crawl', seconds - least(fetching_s, seconds), seconds) AS seconds,
    error
FROM timed
