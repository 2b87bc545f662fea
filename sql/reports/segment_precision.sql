-- Of all the segments given a label, the share whose clip carries it. A null label is all of them.
WITH given AS (
    SELECT run, dataset, clip_id, label, simulated, count(*) AS segments
    FROM detections
    WHERE is_best
    GROUP BY ALL
)

SELECT
    given.dataset, run, given.label,
    sum(segments)::BIGINT AS segments,
    coalesce(sum(segments) FILTER (own.label IS NOT NULL), 0) / sum(segments) AS precision,
    study, given.simulated
FROM given
LEFT JOIN labels AS own
    ON own.dataset = given.dataset AND own.clip_id = given.clip_id AND own.label = given.label
JOIN runs USING (run)
WHERE latest
GROUP BY given.dataset, run, study, given.simulated, ROLLUP (given.label)
ORDER BY given.dataset, run, given.label NULLS FIRST
