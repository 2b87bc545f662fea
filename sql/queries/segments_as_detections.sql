-- One run's in-memory `segments`, with the columns that the `detected_events` view reads.
SELECT *, NULL AS run, NULL AS dataset, NULL AS simulated
FROM segments
