-- The scanned clips on which a run's segments are measured: those whose audio is new to it.
--   floor: every score from this up was stored
--   shard: the batch of clips that it was scored in
--   key: the hash of the run and its thresholds
--   scanned_at: when it was scored (UTC)
FROM recent.scans
ANTI JOIN seen_clips USING (run, dataset, clip_id)
WHERE latest
