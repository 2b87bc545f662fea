-- The clips of one version of a dataset, with their recordings.
SELECT *
FROM recent.clip_versions
WHERE dataset = $dataset AND version = $version
ORDER BY clip_id
