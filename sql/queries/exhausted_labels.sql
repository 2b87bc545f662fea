-- The labels whose search ran out of results on one night.
SELECT DISTINCT label
FROM stored.searches
WHERE dataset = $dataset AND recipe_key = $recipe_key AND night = $night AND exhausted
