-- What `clean` did with each training label of its parent, and why. A piece has a row of its own.
-- So has each span that it cut out of a background clip.
SELECT
    dataset, clip_id, label, action, reason, decided_by, suspicion, piece_id, start_s, end_s,
    parent, parent_version, simulated
FROM stored_recent.decisions
JOIN datasets USING (dataset, version)
WHERE latest
