-- Stored events an hour over all nights, for each run, station and label. The commonest come first.
--   first_night, last_night, nights: the first and last night monitored, and how many were
--   events: the number of events detected, false alarms included
--   hours: the hours monitored
--   per_hour: `events` / `hours`
SELECT
    run, station, label,
    min(night) AS first_night,
    max(night) AS last_night,
    count(DISTINCT night) AS nights,
    sum(events)::BIGINT AS events,
    sum(hours) AS hours,
    sum(events) / sum(hours) AS per_hour,
    string_agg(DISTINCT timezone, ', ' ORDER BY timezone) AS timezone,
    bool_or(simulated) AS simulated
FROM events_by_hour
GROUP BY run, station, label
ORDER BY events DESC, run, station, label
