-- Stored events in each hour of the local clock that was monitored, for each of the run's labels.
--   night: the date of the local noon before it
--   local_hour: the start of the hour, on the local clock
--   events: the events that began in it
--   hours: the hours of audio in it
WITH listened_for AS (
    SELECT DISTINCT detector, label, label_key(label) AS label_id FROM stored.monitored_labels
),

spans AS (
    SELECT
        run, station, detector, night, date_trunc('hour', local_time) AS local_hour,
        sum(seconds) AS seconds, min(timezone) AS timezone, bool_or(simulated) AS simulated
    FROM monitored_spans
    WHERE local_time IS NOT NULL
    GROUP BY ALL
),

-- Versions of a run may spell a label differently.
spellings AS (
    SELECT run, label_key(label) AS label_id, min(label) AS label
    FROM stored.monitored_labels
    GROUP BY ALL
),

heard AS (
    SELECT
        run, station, label_id, night, local_hour,
        sum(seconds) / 3600 AS hours, min(timezone) AS timezone, bool_or(simulated) AS simulated
    FROM spans
    JOIN listened_for USING (detector)
    GROUP BY ALL
),

counted AS (
    SELECT
        run, station, label_key(label) AS label_id, date_trunc('hour', local_time) AS local_hour,
        count(*) AS events
    FROM monitored_events
    GROUP BY ALL
)

SELECT
    run, station, label, night, local_hour, coalesce(events, 0) AS events, hours, timezone, simulated
FROM heard
JOIN spellings USING (run, label_id)
LEFT JOIN counted USING (run, station, label_id, local_hour)
