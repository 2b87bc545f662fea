-- The numbers of clips and labels in one dataset version.
WITH version_clips AS (
    SELECT labels FROM stored_recent.clips WHERE dataset = $dataset AND version = $version
)

SELECT
    (SELECT count(*) FROM version_clips) AS clips,
    (SELECT count(DISTINCT label) FROM (SELECT unnest(labels) AS label FROM version_clips)) AS labels,
    simulated
FROM stored.datasets
WHERE dataset = $dataset AND version = $version
