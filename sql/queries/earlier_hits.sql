-- The hits that a crawl fetched under its other recipes and lacks under this one, oldest first.
SELECT *
FROM stored.hits AS hit
ANTI JOIN (FROM stored.hits WHERE recipe_key = $recipe_key) USING (dataset, label, item_id)
SEMI JOIN (FROM downloads WHERE outcome = 'ok') USING (item_id)
WHERE dataset = $dataset AND skipped IS NULL
ORDER BY night, found_at, rank
