-- Search results, and where each came from. One with `skipped` set was never fetched.
SELECT
    dataset, query, label, rank, item_id, title,
    coalesce(hit.duration_s, download.duration_s) AS duration_s,
    found_at, hit.night, hit.source, url, uploader,
    coalesce(hit.licence, download.licence) AS licence,
    skipped, yt_dlp_version
FROM stored.hits AS hit
LEFT JOIN downloads AS download USING (item_id)
-- After `--replace`, only the hits of the recipe that was used last.
QUALIFY recipe_key = arg_max(recipe_key, found_at) OVER (PARTITION BY dataset)
