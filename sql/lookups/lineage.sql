-- A version of a dataset and then its ancestors, each with its name's latest version if that still follows the same recipe.
WITH RECURSIVE line AS (
    SELECT *, 0 AS depth FROM datasets WHERE dataset = $dataset AND version = $version
    UNION ALL
    SELECT older.*, depth + 1
    FROM line
    JOIN datasets AS older ON older.dataset = line.parent AND older.version = line.parent_version
)

SELECT
    line.dataset, line.version, line.made_by, line.recipe, line.created_at,
    newest.version AS latest_version
FROM line
LEFT JOIN datasets AS newest
    ON newest.dataset = line.dataset AND newest.recipe = line.recipe AND newest.latest
ORDER BY depth
