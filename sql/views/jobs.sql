-- Each invocation of a flow, as its last attempt left it.
--   flow: what it ran, such as `pipeline` or `train`
--   arguments, settings: what it started with, as JSON
--   status: `running`, `done`, `failed`, `blocked`, `interrupted`, or `refused` for bad input
--   error: why it stopped
--   may_replace: whether it was given --replace
SELECT
    job, flow, arguments, night, started_at,
    CASE
        WHEN status = 'running' AND attempt NOT IN (FROM stored.live_attempts) THEN 'interrupted'
        ELSE status
    END AS status,
    error, settings, may_replace
FROM stored.jobs
QUALIFY row_number() OVER (PARTITION BY job ORDER BY started_at DESC, jobs.status = 'running') = 1
