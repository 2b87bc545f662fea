-- A clip id occurs twice in a latest version, or in one that a latest run stands on.
SELECT dataset || '@' || version AS name, clip_id
FROM stored_recent.clips
GROUP BY dataset, version, clip_id
HAVING count(*) > 1
