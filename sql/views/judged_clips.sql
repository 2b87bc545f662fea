-- The clips that have a `human` truth: they have a blind verdict, and none of their labels lacks one.
--   heard: the sounds that listeners heard in it
SELECT
    dataset, version, clip_id, split,
    coalesce(list(label ORDER BY label) FILTER (present), []) AS heard
FROM blind_verdicts
GROUP BY dataset, version, clip_id, split, listed_labels
HAVING list_has_all(list(label), listed_labels)
