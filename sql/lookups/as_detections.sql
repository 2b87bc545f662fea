-- One run's segments, held in memory, in the shape that `detected_events` reads.
SELECT
    * REPLACE (coalesce($threshold, threshold) AS threshold),
    NULL AS run, NULL AS dataset, NULL AS simulated
FROM segments
