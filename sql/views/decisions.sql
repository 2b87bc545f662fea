-- What `clean` did with each training label of its parent, and why. A piece has a row of its own.
-- So has each span that it cut out of a background clip.
--   action: `keep`, `narrow`, `drop`, or `cut` out of a background clip
--   reason: why
--   decided_by: whether the audit or annotators' votes decided
--   suspicion: the probability of a label error
--   piece_id: the clip that a narrowed piece became
SELECT
    dataset, clip_id, label, action, reason, decided_by, suspicion, piece_id, start_s, end_s,
    parent, parent_version, simulated
FROM stored_recent.decisions
JOIN datasets USING (dataset, version)
WHERE latest
