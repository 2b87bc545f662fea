-- The user's own files that datasets read in place, and whether a latest version counts on each.
SELECT path, bool_or(latest AND sha256 IS NOT NULL) AS is_relied_on
FROM stored.clips
JOIN datasets USING (dataset, version)
LEFT JOIN files USING (path)
WHERE path IS NOT NULL
GROUP BY path
