-- Every attempt at a job.
SELECT DISTINCT attempt FROM stored.jobs
