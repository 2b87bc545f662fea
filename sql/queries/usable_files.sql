-- The SHA-256 of each local file that was usable when it was last checked.
SELECT path, sha256
FROM files
WHERE sha256 IS NOT NULL
