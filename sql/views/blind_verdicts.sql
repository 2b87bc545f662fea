-- The clip verdicts that were sought without regard to any model's scores, for every version.
-- The reference labels by listeners are these alone. A verdict that Short segments, the audit or an
-- alarm led to is among them only if the Test clips queue would have asked the same by now: when
-- that queue has since settled a clip further on in its order, or has nothing left to ask.
WITH said AS MATERIALIZED (
    FROM clip_verdicts
),

reached AS (
    SELECT dataset, version, clip_id, label, true AS is_reached
    FROM held_out_order
    LEFT JOIN said USING (dataset, version, clip_id, label)
    WINDOW
        all_clips AS (PARTITION BY dataset, version),
        further_on AS (
            PARTITION BY dataset, version ORDER BY rank DESC
            RANGE BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
        )
    QUALIFY max(held_out_turn) OVER further_on > first_turn
        OR bool_and(present IS NOT NULL) OVER all_clips
)

SELECT dataset, version, clip_id, split, label, present, listed_labels
FROM said
LEFT JOIN reached USING (dataset, version, clip_id, label)
WHERE asked_blind OR is_reached
