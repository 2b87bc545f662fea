-- The clips that each run was trained and validated on.
SELECT run, clip_id, split, item_id, group_id
FROM stored_recent.run_clips
JOIN runs USING (run, run_version)
WHERE latest
