-- The events that `detect --store` and `listen --store` have found, with their clock times.
--   source: the file or the stream
--   local_time: the same on the local clock
--   night: the date of the local noon before it
--   start_s, end_s: seconds from the start of the file or stream
--   score: the score of its best segment
WITH sources AS (
    SELECT DISTINCT scan, run, run_version, station, source, simulated FROM monitored_spans
)

SELECT
    run, run_version, station, source, started_at, local_time,
    (local_time - INTERVAL 12 HOUR)::DATE AS night,
    start_s, end_s, label, score, simulated
FROM stored.monitored_events
JOIN sources USING (scan)
