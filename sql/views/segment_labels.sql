-- Each label of a run that scored a dataset, and whether the dataset's own labels can judge it.
-- They cannot where every measured clip has it, or none: any segment would be right, or any wrong.
--   clips: the measured clips that have this label
--   out_of: all the measured clips
--   can_be_judged: whether some have it and some do not
WITH scanned AS MATERIALIZED (
    FROM unseen_scans
),

known AS (
    SELECT DISTINCT run, dataset, unnest(shard.labels) AS label
    FROM stored.scan_shards AS shard
    SEMI JOIN scanned USING (run, run_version, dataset, shard)
),

carried AS (
    SELECT run, dataset, label, count(*) AS clips
    FROM scanned
    JOIN labels USING (dataset, clip_id)
    GROUP BY ALL
)

SELECT
    run, dataset, label, coalesce(carried.clips, 0) AS clips, out_of,
    coalesce(carried.clips < out_of, false) AS can_be_judged
FROM known
JOIN (SELECT run, dataset, count(*) AS out_of FROM scanned GROUP BY ALL) USING (run, dataset)
LEFT JOIN carried USING (run, dataset, label)
