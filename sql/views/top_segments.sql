-- Each label's 40 best segments, among those that have it as their best label, in unseen audio.
-- Equal scores rank by clip id, then by time. The level `stretch` applies non-maximum suppression:
-- it skips a segment that overlaps a better one. A pick can suppress 20, hence 40 × 21 candidates.
--   level: `segment`, or `stretch` if segments that overlap a better one are skipped
--   rank: the place by score, from 1
WITH RECURSIVE scanned AS MATERIALIZED (
    FROM unseen_scans
),

-- Ranking by the score alone is far quicker, and leaves few rows to rank in full.
cutoffs AS MATERIALIZED (
    SELECT run, dataset, label, max(score, 840)[-1] AS cutoff
    FROM stored_recent.detections
    JOIN scanned USING (run, run_version, dataset, shard, clip_id)
    WHERE is_best
    GROUP BY ALL
),

candidates AS MATERIALIZED (
    SELECT run, run_version, dataset, shard, clip_id, start_s, end_s, label, score
    FROM stored_recent.detections
    JOIN cutoffs USING (run, dataset, label)
    WHERE is_best AND score >= cutoff AND score >= (SELECT min(cutoff) FROM cutoffs)
),

ranked AS MATERIALIZED (
    SELECT
        run, dataset, label, simulated, clip_id, item_id, segment.start_s, segment.end_s, score,
        row_number() OVER (
            PARTITION BY run, dataset, label ORDER BY score DESC, clip_id, segment.start_s
        ) AS place
    FROM candidates AS segment
    JOIN scanned USING (run, run_version, dataset, shard, clip_id)
    QUALIFY place <= 840
),

-- Each step copies the list, so it holds only numbers.
non_overlapping AS (
    SELECT
        run, dataset, label, 1 AS rank,
        list_sort(list({place: place, item: hash(item_id), start_s: start_s, end_s: end_s})) AS rest
    FROM ranked
    GROUP BY run, dataset, label
    UNION ALL
    SELECT
        run, dataset, label, rank + 1,
        list_filter(rest, lambda other: other.place > pick.place AND NOT (
            other.item = pick.item AND other.start_s < pick.end_s AND other.end_s > pick.start_s
        ))
    FROM (SELECT *, rest[1] AS pick FROM non_overlapping)
    WHERE rank < 40 AND len(rest) > 0
),

picked AS (
    SELECT *, 'segment' AS level, place AS rank FROM ranked WHERE place <= 40
    UNION ALL
    SELECT ranked.*, 'stretch', rank
    FROM ranked
    JOIN (SELECT run, dataset, label, rank, rest[1].place AS place FROM non_overlapping)
        USING (run, dataset, label, place)
)

SELECT run, dataset, level, label, rank, clip_id, item_id, start_s, end_s, score, simulated
FROM picked
