-- The events that `detect --store` and `listen --store` have found, with their clock times.
WITH sources AS (
    SELECT DISTINCT scan, run, run_version, station, source, simulated FROM monitored_spans
)

SELECT
    run, run_version, station, source, started_at, local_time,
    (local_time - INTERVAL 12 HOUR)::DATE AS night,
    start_s, end_s, label, score, simulated
FROM stored.monitored_events
JOIN sources USING (scan)
