-- The download log: every attempt at a download, and how it ended.
--   reason: why it failed
SELECT item_id, source, attempted_at, outcome, reason, attempt, night, final, bytes
FROM stored.fetches
