-- Stored events an hour, night by night. A night runs from noon on its date to the next noon.
--   night: the date of the local noon at which it began
--   events: the number of events detected, false alarms included
--   hours: the hours monitored
--   per_hour: `events` / `hours`
SELECT
    run, station, label, night,
    sum(events)::BIGINT AS events,
    sum(hours) AS hours,
    sum(events) / sum(hours) AS per_hour,
    bool_or(simulated) AS simulated
FROM events_by_hour
GROUP BY run, station, label, night
ORDER BY run, station, label, night
