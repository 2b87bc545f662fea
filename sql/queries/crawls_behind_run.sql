-- The crawls that any version of `$run` was trained on, directly or not. The latest's comes last.
WITH RECURSIVE behind AS (
    SELECT run_version, dataset, version FROM runs WHERE run = $run
    UNION
    SELECT behind.run_version, datasets.parent, datasets.parent_version
    FROM behind
    JOIN datasets USING (dataset, version)
)

SELECT dataset
FROM behind
JOIN datasets USING (dataset, version)
WHERE made_by = 'crawl'
GROUP BY dataset
ORDER BY max(run_version)
