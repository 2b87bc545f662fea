-- The stages of one job, over all its attempts.
SELECT stage, dataset, status, round(seconds, 1) AS seconds
FROM stages
WHERE job = $job
ORDER BY started_at
