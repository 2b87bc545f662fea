-- Whether a sound is in a validation or test clip, by majority vote, for every dataset version.
-- It is present after a yes on any part of the clip, and absent only after a no on every part.
-- `asked_blind` means that the queues which choose clips at random were enough to settle it.
--   present: whether the sound is in the clip, by the annotators' majority vote
--   listed_labels: the labels that the dataset gives the clip
--   asked_blind: whether randomly chosen questions settled it
--   first_turn: the number of its first vote
--   held_out_turn: the number of its last vote from the Test clips queue
WITH overlapping AS (
    SELECT
        dataset, version, clip_id, split, clip.start_s, clip.end_s, labels, label, present,
        label_key(label) AS sound,
        [each FOR each IN labels IF label_key(each) = sound][1] AS as_listed,
        -- The Test clips queue asks about a sound that is not a clip's label only after an alarm.
        list_has_all(if(as_listed IS NULL, ['sample'], ['sample', 'held_out']), queues) AS is_blind,
        queues, first_turn, last_turn,
        verdict.start_s >= clip.start_s - 0.05 AND verdict.end_s <= clip.end_s + 0.05 AS is_inside,
        verdict.end_s AS to_s,
        verdict.start_s - coalesce(max(verdict.end_s) OVER earlier, clip.start_s) AS gap_before_s
    FROM clip_versions AS clip
    JOIN verdicts AS verdict
        ON verdict.item_id = clip.item_id
        AND verdict.start_s < clip.end_s AND verdict.end_s > clip.start_s
    WHERE item_has_votes AND split <> 'train' AND status = 'ready'
        AND truth = 'human' AND present IS NOT NULL
    WINDOW earlier AS (
        PARTITION BY dataset, version, clip_id, label_key(label), present
        ORDER BY verdict.start_s, verdict.end_s ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    )
),

per_clip AS (
    SELECT
        dataset, version, clip_id, split, labels, sound, as_listed,
        min(label) AS as_asked,
        bool_or(present AND is_inside) AS is_heard,
        max(gap_before_s) FILTER (NOT present) <= 0.05
        AND max(to_s) FILTER (NOT present) >= end_s - 0.05 AS is_ruled_out,
        bool_or(is_blind AND present AND is_inside)
        OR (bool_or(is_blind AND NOT present) AND is_ruled_out) AS asked_blind,
        min(first_turn) AS first_turn,
        max(last_turn) FILTER (queues = ['held_out']) AS held_out_turn
    FROM overlapping
    GROUP BY dataset, version, clip_id, split, labels, sound, as_listed, end_s
),

-- This reads a whole version, so it is only for sounds that a clip is not labelled with.
spellings AS (
    SELECT dataset, version, label, label_key(label) AS sound
    FROM (
        SELECT DISTINCT dataset, version, unnest(labels) AS label
        FROM stored.clips
        SEMI JOIN (FROM per_clip WHERE as_listed IS NULL) USING (dataset, version)
    )
)

SELECT
    dataset, version, clip_id, split,
    coalesce(as_listed, label, as_asked) AS label,
    is_heard AS present,
    labels AS listed_labels,
    asked_blind, first_turn,
    if(asked_blind, held_out_turn, NULL) AS held_out_turn
FROM per_clip
LEFT JOIN spellings USING (dataset, version, sound)
WHERE is_heard OR is_ruled_out
