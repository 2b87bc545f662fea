-- The ten labels of a version that are likeliest to be wrong.
SELECT clip_id, label, suspicion, better_label
FROM stored_recent.findings
WHERE dataset = $dataset AND version = $version AND judged
ORDER BY suspicion DESC, clip_id, label
LIMIT 10
