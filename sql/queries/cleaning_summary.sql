-- How many of its parent's training labels one cleaned version kept, narrowed and dropped.
-- A `cut` counts a label whose sound was taken out of a background clip.
SELECT action, decided_by, count(DISTINCT (clip_id, label)) AS labels
FROM stored_recent.decisions
WHERE dataset = $dataset AND version = $version
GROUP BY action, decided_by
ORDER BY list_position(['keep', 'narrow', 'drop', 'cut'], action), decided_by
