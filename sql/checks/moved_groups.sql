-- A crawled video changed its split between two versions of one recipe.
SELECT dataset || '@' || max(version) AS name, group_id
FROM stored.clips
JOIN datasets USING (dataset, version)
WHERE made_by = 'crawl'
GROUP BY dataset, recipe, group_id
HAVING count(DISTINCT split) > 1
