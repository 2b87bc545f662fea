-- Search results, and where each came from. One with `skipped` set was never fetched.
--   query: the words that were searched for
--   rank: its place among the results, from 1
--   found_at: when it was found (UTC)
--   uploader: who published it
--   skipped: why the crawl will not download it
--   yt_dlp_version: the version of yt-dlp that searched
WITH current_recipe AS (
    SELECT dataset, min(created_at) AS first_made_at, max(created_at) AS last_made_at
    FROM stored.datasets
    GROUP BY dataset, recipe
    QUALIFY max(version) = max(max(version)) OVER (PARTITION BY dataset)
),

-- After `--replace`, only the hits of the recipe that was used last. Going back to an earlier one
-- may need no new search, so hits found between two of its versions do not decide which.
used_last AS (
    SELECT
        dataset,
        arg_max(
            recipe_key,
            (coalesce(found_at NOT BETWEEN first_made_at AND last_made_at, true), found_at)
        ) AS recipe_key
    FROM stored.hits
    LEFT JOIN current_recipe USING (dataset)
    GROUP BY dataset
)

SELECT
    dataset, query, label, rank, item_id, title,
    coalesce(hit.duration_s, download.duration_s) AS duration_s,
    found_at, hit.night, hit.source, url, uploader,
    coalesce(hit.licence, download.licence) AS licence,
    skipped, yt_dlp_version
FROM stored.hits AS hit
SEMI JOIN used_last USING (dataset, recipe_key)
LEFT JOIN downloads AS download USING (item_id)
