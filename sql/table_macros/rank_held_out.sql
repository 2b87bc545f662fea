-- Each label of each usable validation and test clip, with its place in the Test clips queue.
-- `clips` names a table with the columns of `clip_versions`, and all the clips of its versions.
CREATE OR REPLACE MACRO rank_held_out(clips) AS TABLE
SELECT
    dataset, version, clip_id, split, label,
    dense_rank() OVER (
        PARTITION BY dataset, version, split, label ORDER BY md5('held out' || clip_id)
    ) AS rank
FROM (
    SELECT dataset, version, clip_id, split, unnest(labels) AS label
    FROM query_table(clips)
    WHERE split <> 'train' AND status = 'ready' AND len(labels) > 0
)
