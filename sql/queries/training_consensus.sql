-- Human majority votes on the labels of a version's training clips. Simulated votes are excluded.
-- On a background clip, a vote on any of those labels counts.
WITH training AS (
    SELECT item_id, labels
    FROM stored_recent.clips
    WHERE dataset = $dataset AND version = $version AND split = 'train'
),

given AS (
    SELECT item_id, label_key(label) AS given_key
    FROM (SELECT item_id, unnest(labels) AS label FROM training)
)

SELECT item_id, label_key(label) AS label_key, start_s, end_s, present
FROM verdicts
WHERE truth = 'human' AND present IS NOT NULL AND (
    (item_id, label_key(label)) IN (SELECT (item_id, given_key) FROM given)
    OR item_id IN (SELECT item_id FROM training WHERE labels = [])
    AND label_key(label) IN (SELECT given_key FROM given)
)
ORDER BY ALL
