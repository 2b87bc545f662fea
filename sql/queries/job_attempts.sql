-- The id of every job attempt.
SELECT DISTINCT attempt FROM stored.jobs
