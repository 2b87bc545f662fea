-- The random order in which validation and test clips are annotated, for every version.
-- Each split and label has its own ranks, so equal ranks are spread evenly over them.
--   rank: its place in the Test clips queue, within its split and label
SELECT
    dataset, version, clip_id, split, label,
    dense_rank() OVER (
        PARTITION BY dataset, version, split, label ORDER BY md5('held out' || clip_id)
    ) AS rank
FROM (
    SELECT dataset, version, clip_id, split, unnest(labels) AS label
    FROM clip_versions
    WHERE split <> 'train' AND status = 'ready'
)
