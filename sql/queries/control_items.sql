-- Items that a source has served from one address: the latest, then a sample that changes by night.
WITH served AS (
    SELECT item_id, attempted_at FROM downloads WHERE source = $source AND outcome = 'ok'
),

links AS (
    SELECT item_id, url FROM stored.hits
    UNION
    SELECT item_id, url FROM stored_recent.clips
    UNION
    SELECT item_id, item_id FROM served  -- A direct link is its own id.
)

SELECT item_id, url
FROM served
JOIN links USING (item_id)
WHERE starts_with(url, $origin)
ORDER BY attempted_at = max(attempted_at) OVER () DESC, md5(item_id || $night::VARCHAR)
LIMIT 10
