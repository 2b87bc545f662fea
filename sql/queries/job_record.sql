-- One job's flow, arguments and settings.
SELECT job, flow, arguments, settings, night, may_replace
FROM jobs
WHERE job = $job
