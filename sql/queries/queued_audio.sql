-- The rows of a queue, given as `queued`, each with the recording that holds its span.
WITH titles AS (
    SELECT item_id, arg_max(title, found_at) AS title FROM stored.hits GROUP BY item_id
)

SELECT
    queued.*, label_key(queued.label) AS label_key, clip.item_id, clip.source, clip.url, title,
    recording, recording_path, recording_s, recording_offset_s, recording_channel, datasets.simulated
FROM queued
JOIN recent.clip_versions AS clip USING (dataset, clip_id)
JOIN datasets USING (dataset, version)
LEFT JOIN titles ON titles.item_id = clip.item_id
WHERE latest AND status = 'ready'
ORDER BY dataset, queued.label, clip_id, queued.start_s
