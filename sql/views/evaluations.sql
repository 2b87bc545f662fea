-- Every scoring of a run on a test split: how many clips, and what was left out.
WITH RECURSIVE crawled AS (
    SELECT dataset, version FROM datasets WHERE made_by = 'crawl'
    UNION
    SELECT child.dataset, child.version
    FROM datasets AS child
    JOIN crawled ON child.parent = crawled.dataset AND child.parent_version = crawled.version
)

SELECT
    evaluation.*,
    -- A crawl's labels are only its search queries.
    if(crawled.dataset IS NULL, 'test labels', 'agreement with the query') AS measures,
    runs.simulated OR datasets.simulated AS simulated,
    runs.latest
    AND evaluation.version = max(evaluation.version) OVER (
        PARTITION BY evaluation.run, evaluation.run_version, evaluation.dataset
    ) AS latest
FROM stored.evaluations AS evaluation
JOIN runs USING (run, run_version)
JOIN datasets ON datasets.dataset = evaluation.dataset AND datasets.version = evaluation.version
LEFT JOIN crawled ON crawled.dataset = evaluation.dataset AND crawled.version = evaluation.version
