-- The user's own files that a latest version counts on.
SELECT DISTINCT path
FROM stored_recent.clips
JOIN datasets USING (dataset, version)
JOIN files USING (path)
WHERE latest AND sha256 IS NOT NULL
