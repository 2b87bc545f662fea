-- Of all the segments given a label, the share whose clip carries it. A null label is all of them.
-- It counts unseen audio only, and the labels that the dataset's own can judge.
--   segments: the segments whose highest score is for the label
--   precision: the share of those whose clip carries it
WITH scanned AS MATERIALIZED (
    FROM unseen_scans
),

given AS (
    SELECT run, dataset, clip_id, label, simulated, count(*) AS segments
    FROM stored_recent.detections
    JOIN scanned USING (run, run_version, dataset, shard, clip_id)
    WHERE is_best
    GROUP BY ALL
)

SELECT
    given.dataset, run, given.label,
    sum(segments)::BIGINT AS segments,
    coalesce(sum(segments) FILTER (own.label IS NOT NULL), 0) / sum(segments) AS precision,
    study, given.simulated
FROM given
SEMI JOIN (FROM segment_labels WHERE can_be_judged) USING (run, dataset, label)
LEFT JOIN labels AS own
    ON own.dataset = given.dataset AND own.clip_id = given.clip_id AND own.label = given.label
JOIN runs USING (run)
WHERE latest
GROUP BY given.dataset, run, study, given.simulated, ROLLUP (given.label)
ORDER BY given.dataset, run, given.label NULLS FIRST
