-- The lengths that were measured for each file that format 1 decoded, unless they proved right.
SELECT sha256, list(DISTINCT duration_s) AS durations_s
FROM (
    SELECT sha256, duration_s FROM stored.fetches
    UNION ALL
    SELECT sha256, duration_s FROM stored.file_checks
)
ANTI JOIN (SELECT sha256 FROM stored.decodings WHERE NOT was_misread) USING (sha256)
WHERE sha256 IS NOT NULL
GROUP BY sha256
