-- The size of one version.
WITH its_clips AS (
    SELECT labels FROM stored_recent.clips WHERE dataset = $dataset AND version = $version
)

SELECT
    (SELECT count(*) FROM its_clips) AS clips,
    (SELECT count(DISTINCT label) FROM (SELECT unnest(labels) AS label FROM its_clips)) AS labels,
    simulated
FROM datasets
WHERE dataset = $dataset AND version = $version
