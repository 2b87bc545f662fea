-- The audio that `detect --store` and `listen --store` have scored, cut at each hour of the clock.
--   source: the file or the stream
--   local_time: the same on the local clock
--   night: the date of the local noon before it
--   seconds: its length
--   scan: the id of the pass over its file or stream
--   detector: the hash of the run, its labels and its thresholds
--   key: the hash of all that the pass depended on
WITH detectors AS (
    SELECT DISTINCT detector, run, run_version, simulated FROM stored.monitored_labels
),

passes AS (
    SELECT scan, detector, content_key, location_key, max(stored_at) AS stored_at
    FROM stored.monitored_spans
    GROUP BY ALL
),

-- A file counts once for a run: as last stored, wherever it was moved and however it was changed.
current_scans AS (
    SELECT scan
    FROM passes
    JOIN detectors USING (detector)
    QUALIFY
        row_number() OVER (PARTITION BY run, content_key ORDER BY stored_at DESC, scan) = 1
        AND row_number() OVER (PARTITION BY run, location_key ORDER BY stored_at DESC, scan) = 1
)

SELECT
    run, run_version, station, source, started_at, local_time, timezone,
    (local_time - INTERVAL 12 HOUR)::DATE AS night,
    seconds, simulated, scan, detector, key
FROM stored.monitored_spans
JOIN detectors USING (detector)
WHERE scan IN (FROM current_scans)
