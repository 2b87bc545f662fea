-- The clips of a dataset version whose items have reference events (strong labels).
SELECT clip_id
FROM stored_recent.clips
WHERE dataset = $dataset AND version = $version AND item_id IN (SELECT item_id FROM events)
