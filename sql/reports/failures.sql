-- Failed download attempts by cause, and what has since become of their items.
--   attempts: failed attempts, on all nights
--   last_night: those on the latest night with an attempt
--   recovered: their items that have since been downloaded
--   pending: their items that will be tried again
--   lost: their items that are tried again only on request
--   latest_item: the item that last failed in this way
SELECT
    failure.source,
    failure.outcome,
    cause,
    count(*) AS attempts,
    count(*) FILTER (failure.night = (SELECT max(night) FROM fetches)) AS last_night,
    count(DISTINCT item_id) FILTER (download.outcome = 'ok') AS recovered,
    count(DISTINCT item_id) FILTER (download.outcome != 'ok' AND NOT download.final) AS pending,
    count(DISTINCT item_id) FILTER (download.outcome != 'ok' AND download.final) AS lost,
    arg_max(item_id, failure.attempted_at) AS latest_item,
    failure.source = 'sandbox' AS simulated
FROM causes AS failure
JOIN downloads AS download USING (item_id)
GROUP BY failure.source, failure.outcome, cause
ORDER BY last_night DESC, attempts DESC, failure.outcome, cause
