-- The split that each group was last in, among the versions of one recipe.
SELECT group_id, arg_max(split, (version, clip_id)) AS split
FROM stored.clips
JOIN datasets USING (dataset, version)
WHERE dataset = $dataset AND recipe = $recipe
GROUP BY group_id
