-- The clips that `detect` has scored and whose id's SHA-256 is in `$digests`, as last listed.
SELECT *
FROM stored.clips
SEMI JOIN (
    SELECT dataset, clip_id FROM stored.scans
    WHERE sha256(clip_id) IN (SELECT unnest($digests::VARCHAR[]))
) USING (dataset, clip_id)
QUALIFY version = max(version) OVER (PARTITION BY dataset, clip_id)
ORDER BY dataset
