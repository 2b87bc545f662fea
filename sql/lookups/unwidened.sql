-- The training clips that padding could not widen.
SELECT
    count(*) FILTER (listed.start_s = 0 AND listed.end_s IS NULL) AS whole,
    count(*) FILTER (is_cut AND status = 'pending') AS cut
FROM stored.clips AS listed
JOIN clip_versions USING (dataset, version, clip_id)
WHERE dataset = $dataset AND version = $version AND pad_s > 0
