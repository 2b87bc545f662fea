-- The passages that one version of a run was trained on.
SELECT passage FROM stored.run_passages WHERE run = $run AND run_version = $run_version
