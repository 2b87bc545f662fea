-- The majority votes on clips that were chosen regardless of any model's scores, for every version.
-- Only these are the human ground truth, to avoid selection bias. A verdict from the Short segments
-- queue, the audit or an alarm counts only if the Test clips queue would have asked for it by now:
-- that queue has since settled a clip later in its random order, or has nothing left to ask.
--   present: whether the sound is in the clip, by the annotators' majority vote
--   listed_labels: the labels that the dataset gives the clip
WITH verdict AS MATERIALIZED (
    FROM clip_verdicts
),

-- Ranking is the costly part, so it is done only for the versions in which it decides something.
in_doubt AS (
    FROM verdict WHERE asked_blind IS NOT TRUE AND list_contains(listed_labels, label)
),

to_rank AS NOT MATERIALIZED (
    FROM clip_versions
    WHERE dataset IN (SELECT dataset FROM in_doubt) AND version IN (SELECT version FROM in_doubt)
),

per_version AS (
    SELECT
        dataset, version,
        bool_and(present IS NOT NULL) AS is_finished,
        list({clip_id: clip_id, label: label, rank: rank}) FILTER (present IS NOT NULL) AS settled
    FROM rank_held_out('to_rank')
    LEFT JOIN verdict USING (dataset, version, clip_id, label)
    GROUP BY dataset, version
),

reached AS (
    SELECT dataset, version, clip_id, label, true AS is_reached
    FROM (SELECT * EXCLUDE (settled), unnest(settled, recursive := true) FROM per_version)
    JOIN verdict USING (dataset, version, clip_id, label)
    WINDOW further_on AS (
        PARTITION BY dataset, version ORDER BY rank DESC
        RANGE BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    )
    QUALIFY is_finished OR max(held_out_turn) OVER further_on > first_turn
)

SELECT dataset, version, clip_id, split, label, present, listed_labels
FROM verdict
LEFT JOIN reached USING (dataset, version, clip_id, label)
WHERE asked_blind OR is_reached
