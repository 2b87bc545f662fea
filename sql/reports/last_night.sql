-- What the latest night of searching and fetching brought each label, the fewest downloads first.
--   found: search results that were new that night
--   fetched: items that arrived that night
--   skipped: results of that night that broke the crawl's rules
--   lost: items that failed permanently that night
--   pending: items that are still to be tried, as of now
--   hours: the hours of the items that arrived, as whole recordings
--   fetched_in_all: items that have arrived on all nights
WITH latest AS (
    SELECT max(night) AS night
    FROM (SELECT night FROM fetches UNION ALL SELECT night FROM stored.searches)
),

-- A search that found nothing still gets a row, with zeros.
active AS (
    SELECT dataset FROM arrivals, latest WHERE tried_on = night
    UNION
    SELECT dataset FROM stored.searches JOIN latest USING (night)
),

searched AS (
    SELECT DISTINCT dataset, label, coalesce(simulated, false) AS simulated
    FROM stored.searches
    JOIN latest USING (night)
    LEFT JOIN datasets USING (dataset)
),

everything AS (
    SELECT * FROM arrivals UNION ALL BY NAME SELECT * FROM searched
)

SELECT
    night,
    dataset,
    label,
    count(*) FILTER (found_on = night) AS found,
    count(*) FILTER (fate = 'fetched' AND greatest(found_on, tried_on) = night) AS fetched,
    count(*) FILTER (fate = 'skipped' AND found_on = night) AS skipped,
    count(*) FILTER (fate = 'lost' AND greatest(found_on, tried_on) = night) AS lost,
    count(*) FILTER (fate = 'pending') AS pending,
    coalesce(
        sum(duration_s) FILTER (fate = 'fetched' AND greatest(found_on, tried_on) = night), 0
    ) / 3600 AS hours,
    count(*) FILTER (fate = 'fetched') AS fetched_in_all,
    bool_or(simulated) AS simulated
FROM everything
JOIN active USING (dataset)
CROSS JOIN latest
GROUP BY night, dataset, label
ORDER BY dataset, fetched, label
