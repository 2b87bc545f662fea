-- The clips of one version of a dataset whose items have known event times.
SELECT clip_id
FROM stored_recent.clips
WHERE dataset = $dataset AND version = $version AND item_id IN (SELECT item_id FROM events)
