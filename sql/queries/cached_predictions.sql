-- The predictions that earlier comparisons cached for one run version.
FROM stored.marks WHERE run = $run AND run_version = $run_version
