-- How each dataset's downloads have grown, night by night.
--   new_items, new_hours: what arrived that night
--   items, hours: the total up to and including that night
WITH first_fetched AS (
    -- A file that was lost and fetched again arrived only once.
    SELECT item_id, min(night) AS night FROM fetches WHERE outcome = 'ok' GROUP BY item_id
),

-- An item that another dataset fetched earlier joins a crawl on the night that the crawl finds it.
joined AS (
    SELECT
        dataset, item_id,
        min(greatest(night, found_on)) AS night,
        max(duration_s) AS duration_s,
        bool_or(simulated) AS simulated
    FROM arrivals
    JOIN first_fetched USING (item_id)
    WHERE fate = 'fetched'
    GROUP BY dataset, item_id
)

SELECT
    dataset,
    night,
    count(*) AS new_items,
    sum(duration_s) / 3600 AS new_hours,
    (sum(new_items) OVER so_far)::BIGINT AS items,
    sum(new_hours) OVER so_far AS hours,
    bool_or(simulated) AS simulated
FROM joined
GROUP BY dataset, night
WINDOW so_far AS (PARTITION BY dataset ORDER BY night)
ORDER BY dataset, night
