-- Each dataset's latest version: where it came from, its clips by split and status, and its hours.
--   made_by: the stage that made it, such as `import`, `crawl` or `clean`
--   made_from: the dataset and version that it was made from
--   labels: the number of labels
--   train, val, test: the number of clips in this split
--   ready, pending, unusable: the number of clips with this status
--   ready_hours: the hours of its ready clips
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
