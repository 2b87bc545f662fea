-- The thousand labels of each audited dataset that are likeliest to be wrong, the likeliest first.
SELECT
    audit.dataset, clip_id, start_s, end_s, label,
    row_number() OVER (PARTITION BY audit.dataset ORDER BY suspicion DESC, clip_id, label) AS tier
FROM audit
JOIN clips USING (dataset, clip_id)
WHERE judged AND list_contains(labels, label)
    AND (len($datasets::VARCHAR[]) = 0 OR list_contains($datasets::VARCHAR[], audit.dataset))
QUALIFY tier <= 1000
