-- The majority votes on clips that were chosen regardless of any model's scores, for every version.
-- Only these are the human ground truth, to avoid selection bias. A verdict from the Short segments
-- queue, the audit or an alarm counts only if the Test clips queue would have asked for it by now:
-- that queue has since settled a clip later in its random order, or has nothing left to ask.
--   present: whether the sound is in the clip, by the annotators' majority vote
--   listed_labels: the labels that the dataset gives the clip
WITH verdict AS MATERIALIZED (
    FROM clip_verdicts
),

reached AS (
    SELECT dataset, version, clip_id, label, true AS is_reached
    FROM held_out_order
    LEFT JOIN verdict USING (dataset, version, clip_id, label)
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
FROM verdict
LEFT JOIN reached USING (dataset, version, clip_id, label)
WHERE asked_blind OR is_reached
