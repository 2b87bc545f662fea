-- Each label's 40 best segments, among those that have it as their best label.
-- Equal scores rank by clip id, then by time. The level `stretch` passes over every segment that
-- overlaps one ranked before it. Each pick can hide 20 others, hence 40 × 21 candidates.
WITH RECURSIVE best AS MATERIALIZED (
    SELECT
        run, dataset, label, simulated,
        min_by({clip_id: clip_id, item_id: item_id, start_s: start_s, end_s: end_s, score: score},
            (-score, clip_id, start_s), 840) AS ranked
    FROM detections
    WHERE is_best
    GROUP BY ALL
),

apart AS (
    SELECT run, dataset, label, simulated, 1 AS rank, ranked FROM best
    UNION ALL
    SELECT
        run, dataset, label, simulated, rank + 1,
        list_filter(ranked[2:], lambda other: NOT (
            other.item_id = pick.item_id
            AND other.start_s < pick.end_s AND other.end_s > pick.start_s
        )) AS rest
    FROM (SELECT *, ranked[1] AS pick FROM apart)
    WHERE rank < 40 AND len(rest) > 0
),

picked AS (
    SELECT
        run, dataset, label, simulated, 'segment' AS level,
        generate_subscripts(ranked[:40], 1) AS rank, unnest(ranked[:40]) AS segment
    FROM best
    UNION ALL
    SELECT run, dataset, label, simulated, 'stretch', rank, ranked[1] FROM apart
)

SELECT run, dataset, level, label, rank, segment.*, simulated
FROM picked
