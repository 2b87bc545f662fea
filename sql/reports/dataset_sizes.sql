-- Each dataset's latest version: where it came from, its clips by split and status, and its hours.
SELECT
    dataset,
    datasets.version,
    made_by,
    parent || '@' || parent_version AS made_from,
    list_unique(flatten(list(clip.labels))) AS labels,
    count(*) FILTER (split = 'train') AS train,
    count(*) FILTER (split = 'val') AS val,
    count(*) FILTER (split = 'test') AS test,
    count(*) FILTER (status = 'ready') AS ready,
    count(*) FILTER (status = 'pending') AS pending,
    count(*) FILTER (status = 'unusable') AS unusable,
    coalesce(sum(end_s - start_s) FILTER (status = 'ready'), 0) / 3600 AS ready_hours,
    datasets.simulated
FROM datasets
LEFT JOIN clips AS clip USING (dataset, version)
WHERE latest
GROUP BY ALL
ORDER BY dataset
