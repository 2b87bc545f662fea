-- The results that a crawl has read and not yet taken, in order of rank.
SELECT *
FROM stored.spare_hits
ANTI JOIN stored.hits USING (dataset, recipe_key, label, item_id)
WHERE dataset = $dataset AND recipe_key = $recipe_key
ORDER BY rank, found_at DESC
