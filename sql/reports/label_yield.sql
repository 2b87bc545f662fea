-- For each label, how many of the items found were fetched, skipped, lost, or are still pending.
--   found: items that a search found or an import listed
--   fetched, skipped, lost, pending: how many of them are now in this state
--   yield: `fetched` / `found`
--   hours: the hours of the fetched items
SELECT
    dataset,
    label,
    count(*) AS found,
    count(*) FILTER (fate = 'fetched') AS fetched,
    count(*) FILTER (fate = 'skipped') AS skipped,
    count(*) FILTER (fate = 'lost') AS lost,
    count(*) FILTER (fate = 'pending') AS pending,
    fetched / found AS yield,
    coalesce(sum(duration_s) FILTER (fate = 'fetched'), 0) / 3600 AS hours,
    bool_or(simulated) AS simulated
FROM arrivals
GROUP BY dataset, label
ORDER BY dataset, yield, label
