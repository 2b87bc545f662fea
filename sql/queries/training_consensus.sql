-- People's majority votes on the labels of a version's training clips. Simulated raters are excluded.
SELECT item_id, label_key(label) AS label_key, start_s, end_s, present
FROM verdicts
WHERE truth = 'human' AND present IS NOT NULL AND (item_id, label_key(label)) IN (
    SELECT (item_id, label_key(label))
    FROM (
        SELECT item_id, unnest(labels) AS label
        FROM stored_recent.clips
        WHERE dataset = $dataset AND version = $version AND split = 'train'
    )
)
ORDER BY ALL
