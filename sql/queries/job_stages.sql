-- The stages of one job, over all its attempts.
SELECT stage, dataset, status, seconds
FROM stages
WHERE job = $job
ORDER BY started_at
