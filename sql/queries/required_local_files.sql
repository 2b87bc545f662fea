-- The user's local files that a latest version needs.
SELECT DISTINCT path
FROM stored_recent.clips
JOIN datasets USING (dataset, version)
JOIN files USING (path)
WHERE latest AND sha256 IS NOT NULL
