-- The clips that cannot be used, and why.
--   reason: why it cannot be used
SELECT dataset, clip_id, split, reason
FROM clips
WHERE status = 'unusable'
ORDER BY dataset, reason, clip_id
