-- For each clip of a version: its padding and duration, and the attribution of its item.
WITH credits AS (
    SELECT
        item_id,
        arg_max(title, found_at) AS title,
        arg_max(uploader, found_at) AS uploader,
        arg_max(licence, found_at) AS licence
    FROM stored.hits
    GROUP BY item_id
)

SELECT
    pad_s, clip.duration_s, title, uploader,
    coalesce(download.licence, credits.licence) AS licence
FROM stored_recent.clips AS clip
LEFT JOIN credits USING (item_id)
LEFT JOIN downloads AS download USING (item_id)
WHERE dataset = $dataset AND version = $version
ORDER BY clip_id
