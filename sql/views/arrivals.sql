-- What became of each item that a crawl found or an import listed: one row for each of its labels.
--   found_on: the night on which a search found it
--   fate: `fetched`, `skipped` by the crawl's rules, `lost` permanently, or `pending`
--   tried_on: the night of its last attempt
WITH imported AS (
    SELECT dataset, item_id, path, unnest(if(labels = [], [NULL], labels)) AS label, simulated
    FROM stored_recent.clips
    JOIN datasets USING (dataset, version)
    WHERE latest AND made_by = 'import' AND url IS NOT NULL
),

wanted AS (
    SELECT
        dataset, label, item_id, title, night AS found_on, skipped,
        source = 'sandbox' AS simulated
    FROM hits
    UNION
    SELECT dataset, label, item_id, NULL, NULL, NULL, simulated
    FROM imported
    -- An item that the user has as a local file is never pending.
    WHERE path IS NULL OR item_id IN (SELECT item_id FROM downloads)
)

SELECT
    dataset, label, wanted.item_id, title, found_on,
    CASE
        WHEN skipped IS NOT NULL THEN 'skipped'
        WHEN download.outcome = 'ok' THEN 'fetched'
        WHEN download.final THEN 'lost'
        ELSE 'pending'
    END AS fate,
    download.outcome,
    coalesce(skipped, causes.cause) AS cause,
    download.night AS tried_on,
    download.duration_s,
    simulated
FROM wanted
LEFT JOIN downloads AS download ON download.item_id = wanted.item_id AND skipped IS NULL
LEFT JOIN causes
    ON causes.item_id = download.item_id
    AND causes.attempt = download.attempt AND causes.attempted_at = download.attempted_at
