-- One run's in-memory `segments`, with the columns that the `detected_events` view reads.
SELECT
    * REPLACE (coalesce($threshold, threshold) AS threshold),
    NULL AS run, NULL AS dataset, NULL AS simulated
FROM segments
