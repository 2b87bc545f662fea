-- The latest night of searching and fetching in one row. Each item counts once.
--   fetched, hours: the items that arrived, and their hours
--   lost: items that failed permanently
--   pending: items that failed, and will be tried again
WITH latest AS (
    SELECT max(night) AS night
    FROM (SELECT night FROM fetches UNION ALL SELECT night FROM stored.searches)
)

SELECT
    night,
    count(*) FILTER (outcome = 'ok') AS fetched,
    coalesce(sum(duration_s) FILTER (outcome = 'ok'), 0) / 3600 AS hours,
    count(*) FILTER (outcome <> 'ok' AND final) AS lost,
    count(*) FILTER (outcome <> 'ok' AND NOT final) AS pending,
    coalesce(bool_or(source = 'sandbox'), false) AS simulated
FROM latest
LEFT JOIN downloads USING (night)
WHERE night IS NOT NULL
GROUP BY night
