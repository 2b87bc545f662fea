-- One version of a run's operating points.
SELECT *
FROM operating_points
WHERE run = $run AND run_version = $run_version
ORDER BY label
