-- Whether each top segment is right, by each ground truth. Null is unjudged, which is not wrong.
--   level: `segment`, or `stretch` if segments that overlap a better one are skipped
--   rank: the place by score, from 1
--   truth: the ground truth: the dataset's `label`, or `human` or `simulated` annotators' votes
--   present: whether the sound is there. Null is unjudged
--   votes: how many votes that rests on
WITH top AS MATERIALIZED (
    FROM top_segments
),

simulated_raters AS (
    SELECT DISTINCT run, dataset
    FROM top AS segment
    JOIN verdicts AS verdict USING (item_id, start_s, end_s)
    WHERE truth = 'simulated' AND label_key(verdict.label) = label_key(segment.label)
),

listeners AS (
    SELECT *, 'human' AS truth FROM top
    UNION ALL
    SELECT *, 'simulated' FROM top SEMI JOIN simulated_raters USING (run, dataset)
)

SELECT
    segment.*, 'label' AS truth, if(can_be_judged, own.label IS NOT NULL, NULL) AS present,
    NULL::BIGINT AS votes
FROM top AS segment
LEFT JOIN segment_labels USING (run, dataset, label)
LEFT JOIN labels AS own
    ON own.dataset = segment.dataset AND own.clip_id = segment.clip_id AND own.label = segment.label
UNION ALL
SELECT segment.*, verdict.present, coalesce(verdict.votes, 0)
FROM listeners AS segment
LEFT JOIN verdicts AS verdict
    ON verdict.item_id = segment.item_id
    AND verdict.start_s = segment.start_s AND verdict.end_s = segment.end_s
    AND verdict.truth = segment.truth AND label_key(verdict.label) = label_key(segment.label)
