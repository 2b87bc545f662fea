-- The false alarms of the predictions that earlier comparisons cached for one run version.
SELECT DISTINCT * FROM stored.mark_alarms WHERE run = $run AND run_version = $run_version
