-- What earlier comparisons kept of one version of a run.
FROM stored.marks WHERE run = $run AND run_version = $run_version
