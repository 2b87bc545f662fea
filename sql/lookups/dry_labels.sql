-- The labels whose search had nothing more to offer on one night.
SELECT DISTINCT label
FROM stored.searches
WHERE dataset = $dataset AND recipe_key = $recipe_key AND night = $night AND exhausted
