-- A dataset version and then its ancestors. `latest_version` is the latest of the same name, if
-- that still has the same recipe.
WITH RECURSIVE ancestor AS (
    SELECT *, 0 AS depth FROM datasets WHERE dataset = $dataset AND version = $version
    UNION ALL
    SELECT older.*, depth + 1
    FROM ancestor
    JOIN datasets AS older ON older.dataset = ancestor.parent AND older.version = ancestor.parent_version
)

SELECT
    ancestor.dataset, ancestor.version, ancestor.made_by, ancestor.recipe, ancestor.created_at,
    newest.version AS latest_version
FROM ancestor
LEFT JOIN datasets AS newest
    ON newest.dataset = ancestor.dataset AND newest.recipe = ancestor.recipe AND newest.latest
ORDER BY depth
