-- The events and hours that are stored under a station's or a run's name.
WITH counted AS (
    SELECT run, station, count(*) AS events FROM monitored_events GROUP BY ALL
)

SELECT run, station, coalesce(any_value(events), 0) AS events, sum(seconds) / 3600 AS hours
FROM monitored_spans
LEFT JOIN counted USING (run, station)
WHERE $name IN (run, station)
GROUP BY run, station
ORDER BY run, station
