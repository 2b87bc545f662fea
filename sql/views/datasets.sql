-- Every version of every dataset, and how it was made.
--   made_by: the stage that made it, such as `import`, `crawl` or `clean`
--   recipe: the parameters that it was made with, as JSON
--   folds: the official folds behind its splits
--   labelled_by_query: whether its labels are only search queries
WITH RECURSIVE crawled AS (
    SELECT dataset, version FROM stored.datasets
    WHERE made_by = 'crawl' OR (dataset, version) IN (SELECT (dataset, version) FROM stored.query_labelled)
    UNION
    SELECT child.dataset, child.version
    FROM stored.datasets AS child
    JOIN crawled ON child.parent = crawled.dataset AND child.parent_version = crawled.version
)

SELECT
    dataset, version, parent, parent_version, made_by, created_at, recipe, folds, simulated,
    (dataset, version) IN (SELECT (dataset, version) FROM crawled) AS labelled_by_query,
    version = max(version) OVER (PARTITION BY dataset) AS latest
FROM stored.datasets
