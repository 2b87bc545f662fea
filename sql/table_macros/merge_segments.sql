-- Events: overlapping segments that reach their threshold, merged, with their peak score.
-- `segments` names a table with the columns of the `detections` view.
CREATE OR REPLACE MACRO merge_segments(segments) AS TABLE
WITH above_threshold AS (
    SELECT
        *,
        coalesce(start_s >= lag(end_s) OVER in_time, true) AS opens_an_event
    FROM query_table(segments)
    WHERE score >= threshold
    WINDOW in_time AS (PARTITION BY run, dataset, clip_id, label ORDER BY start_s)
),

numbered AS (
    SELECT
        *,
        sum(opens_an_event::INTEGER) OVER (
            PARTITION BY run, dataset, clip_id, label ORDER BY start_s
        ) AS event
    FROM above_threshold
)

SELECT
    run, dataset, clip_id, min(core_start_s) AS start_s, max(core_end_s) AS end_s, label,
    max(score) AS score, simulated
FROM numbered
GROUP BY run, dataset, clip_id, label, event, simulated
