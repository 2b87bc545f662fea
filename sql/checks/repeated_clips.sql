-- A clip id occurs twice in one version of a dataset.
SELECT dataset || '@' || version AS name, clip_id
FROM stored.clips
GROUP BY dataset, version, clip_id
HAVING count(*) > 1
