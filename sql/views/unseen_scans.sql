-- The scanned clips on which a run's segments are measured: those whose audio is new to it.
FROM recent.scans
ANTI JOIN seen_clips USING (run, dataset, clip_id)
WHERE latest
