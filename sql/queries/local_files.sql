-- The user's own files that some version of a dataset reads in place.
SELECT DISTINCT path
FROM stored.clips
WHERE path IS NOT NULL
