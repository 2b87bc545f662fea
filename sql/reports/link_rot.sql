-- How many of the items tried are gone or restricted. A null label is the whole dataset.
--   tried: items with at least one download attempt
--   gone, restricted: those whose last attempt had this outcome
--   share_gone: `gone` / `tried`
SELECT
    dataset,
    label,
    count(DISTINCT item_id) AS tried,
    count(DISTINCT item_id) FILTER (outcome = 'gone') AS gone,
    count(DISTINCT item_id) FILTER (outcome = 'restricted') AS restricted,
    gone / tried AS share_gone,
    bool_or(simulated) AS simulated
FROM arrivals
WHERE outcome IS NOT NULL
GROUP BY dataset, ROLLUP (label)
-- Background items count in the whole, and have no row of their own.
HAVING label IS NOT NULL OR grouping(label) = 1
ORDER BY dataset, label IS NOT NULL, share_gone DESC, label
