-- The labels that `corrupt` removed from a clip or added to one.
--   change: `added` or `removed`
SELECT dataset, clip_id, label, change
FROM stored_recent.label_moves
JOIN datasets USING (dataset, version)
WHERE latest
