-- The last length that was measured for each SHA-256, even if its file has since gone missing.
SELECT sha256, arg_max(duration_s, checked_at) AS duration_s
FROM stored.file_checks
WHERE sha256 IS NOT NULL
GROUP BY sha256
