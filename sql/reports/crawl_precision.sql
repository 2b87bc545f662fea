-- Label precision by annotators' majority vote, with a 95 % Wilson confidence interval.
-- It is the share of a blind sample of each label's clips that hold its sound. A clip with too few
-- votes is unjudged, which is not wrong.
--   truth: whether the annotators are `human` or `simulated`
--   precision: `correct` / `judged`
--   low, high: its 95 % Wilson confidence interval
--   correct: judged clips that hold the sound
--   judged, unjudged: how many clips of the sample have a verdict, and how many have none
--   clips: the label's clips, from which the sample is drawn
--   waiting: unjudged clips that another queue has settled, and the sample has not yet reached
WITH sampled AS MATERIALIZED (
    SELECT sampled_clips.*, label_key(label) AS sound, made_by, parent
    FROM sampled_clips
    JOIN datasets USING (dataset)
    WHERE latest
),

said AS (
    SELECT * EXCLUDE (label), label_key(label) AS sound FROM verdicts
),

-- Other queues choose their clips, the suspect ones for instance. A verdict reached there counts
-- only once the sample has settled a clip further on in its order, or has none left to ask about.
reached AS (
    SELECT dataset, clip_id, sound, true AS is_reached
    FROM sampled
    LEFT JOIN (FROM said WHERE truth = 'human' AND present IS NOT NULL)
        USING (item_id, start_s, end_s, sound)
    WINDOW from_here_on AS (PARTITION BY dataset, label ORDER BY rank DESC)
    QUALIFY max(last_turn) FILTER (queues = ['sample']) OVER from_here_on >= first_turn
        OR bool_and(present IS NOT NULL) OVER (PARTITION BY dataset, label)
),

heard AS (
    SELECT
        dataset, clip_id, sound, truth,
        present IS NOT NULL AS is_settled,
        if(truth = 'simulated' OR is_reached, present, NULL) AS present
    FROM sampled
    JOIN said USING (item_id, start_s, end_s, sound)
    LEFT JOIN reached USING (dataset, clip_id, sound)
),

-- A derived dataset shares part of its sample with its source. Votes on only that part are biased.
voted AS (
    SELECT dataset, parent, truth
    FROM sampled
    JOIN said USING (item_id, start_s, end_s, sound)
    QUALIFY parent IS NULL
        OR NOT bool_or(parent IS NULL) OVER (PARTITION BY item_id, start_s, end_s, sound)
),

measured AS (
    SELECT dataset, truth FROM voted
    UNION
    SELECT dataset, 'human' FROM sampled WHERE made_by = 'crawl'
),

counted AS (
    SELECT
        dataset, truth, label, out_of, simulated,
        count(present) AS trials,
        count(*) FILTER (present) AS successes,
        count(*) - count(present) AS unjudged,
        count(*) FILTER (is_settled AND present IS NULL) AS waiting
    FROM sampled
    JOIN measured USING (dataset)
    LEFT JOIN heard USING (dataset, clip_id, sound, truth)
    GROUP BY ALL
)

SELECT
    dataset, truth, label, share AS precision, low, high,
    successes AS correct, trials AS judged, unjudged,
    out_of AS clips,
    simulated OR truth = 'simulated' AS simulated,
    waiting
FROM wilson_interval('counted')
ORDER BY dataset, truth, precision NULLS LAST, label
