-- Every version of every dataset, and how it was made.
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
