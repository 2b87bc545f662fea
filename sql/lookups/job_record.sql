-- What one job was asked to do.
SELECT job, flow, arguments, settings, night, may_replace
FROM jobs
WHERE job = $job
