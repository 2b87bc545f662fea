-- The clips with a `human` ground truth: a blind majority vote, including one on each label.
--   heard: the sounds that annotators confirmed in it
SELECT
    dataset, version, clip_id, split,
    coalesce(list(label ORDER BY label) FILTER (present), []) AS heard
FROM blind_verdicts
GROUP BY dataset, version, clip_id, split, listed_labels
HAVING list_has_all(list(label), listed_labels)
