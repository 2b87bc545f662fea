-- The times of the alarms that earlier comparisons kept of one version of a run.
SELECT DISTINCT * FROM stored.mark_alarms WHERE run = $run AND run_version = $run_version
