-- A crawled video changed its split between two versions of one recipe.
WITH crawls AS (
    SELECT dataset, version, dense_rank() OVER (ORDER BY dataset, recipe) AS series
    FROM stored.datasets
    WHERE made_by = 'crawl'
)

SELECT any_value(dataset) || '@' || max(version) AS name, group_id
FROM stored.clips
JOIN crawls USING (dataset, version)
WHERE dataset IN (SELECT dataset FROM crawls)  -- So that other datasets' files are skipped.
GROUP BY series, group_id
HAVING min(split) <> max(split)
