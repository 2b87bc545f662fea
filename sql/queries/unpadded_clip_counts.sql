-- How many training clips padding could not widen, or may turn out not to.
SELECT
    count(*) FILTER (listed.start_s = 0 AND listed.end_s IS NULL) AS whole,
    count(*) FILTER (status = 'pending' AND path IS NOT NULL AND local_path IS NULL) AS cut,
    count(*) FILTER (status = 'pending' AND is_cut IS NULL AND local_path IS NOT NULL) AS unmeasured
FROM stored_recent.clips AS listed
JOIN recent.clip_versions USING (dataset, version, clip_id)
WHERE dataset = $dataset AND version = $version AND pad_s > 0
