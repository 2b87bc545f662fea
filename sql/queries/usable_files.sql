-- The SHA-256 and length of each local file that was usable when it was last checked.
SELECT path, sha256, duration_s
FROM files
WHERE sha256 IS NOT NULL
