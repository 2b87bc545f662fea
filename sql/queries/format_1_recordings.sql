-- The durations that format 1 measured for each file, unless a later decoding confirmed them.
SELECT sha256, list(DISTINCT duration_s) AS durations_s
FROM (
    SELECT sha256, duration_s FROM stored.fetches
    UNION ALL
    SELECT sha256, duration_s FROM stored.file_checks
)
ANTI JOIN (SELECT sha256 FROM stored.decodings WHERE NOT was_misread) USING (sha256)
WHERE sha256 IS NOT NULL
GROUP BY sha256
