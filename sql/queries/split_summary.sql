-- The clips in each split of one version, and how many have their audio.
SELECT
    split,
    count(*) AS clips,
    count(*) FILTER (status = 'ready') AS ready,
    count(*) FILTER (status = 'pending') AS pending,
    count(*) FILTER (status = 'unusable') AS unusable,
    coalesce(sum(end_s - start_s) FILTER (status = 'ready') / 3600, 0) AS hours_ready
FROM recent.clip_versions
WHERE dataset = $dataset AND version = $version
GROUP BY split
ORDER BY list_position(['train', 'val', 'test'], split)
