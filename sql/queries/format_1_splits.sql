-- The files of folders and lists that format 1 imported with one seed, oldest first.
-- Later imports store a signature of every file that they split, before they make their version.
SELECT path, split, checked.bytes, checked.sha256
FROM stored.clips
JOIN datasets USING (dataset, version)
LEFT JOIN (
    SELECT path, arg_max(bytes, checked_at) AS bytes, arg_max(sha256, checked_at) AS sha256
    FROM stored.file_checks
    WHERE sha256 IS NOT NULL
    GROUP BY path
) AS checked USING (path)
WHERE path IS NOT NULL
    AND (recipe ->> 'format') IN ('folder', 'csv')
    AND (recipe ->> 'seed')::BIGINT = $seed
    AND (recipe ->> 'split') IS NULL
    AND created_at < coalesce((SELECT min(signed_at) FROM stored.signatures), 'infinity')
ORDER BY created_at
