-- The clips that `detect` has scored, among some SHA-256 digests of ids, as each dataset last listed them.
SELECT *
FROM stored.clips
SEMI JOIN (
    SELECT dataset, clip_id FROM stored.scans
    WHERE sha256(clip_id) IN (SELECT unnest($digests::VARCHAR[]))
) USING (dataset, clip_id)
QUALIFY version = max(version) OVER (PARTITION BY dataset, clip_id)
ORDER BY dataset
