-- The share of a label's K best clips or segments that are right, among those that were judged.
-- A null label is the mean. Equal scores rank by clip id.
-- Over segments, a label that the dataset's own labels cannot judge is in no truth's mean, unless
-- they can judge none.
--   level: `clip`, `segment`, or `stretch` for segments that do not overlap
--   truth: the ground truth: the dataset's `label`, or `human` or `simulated` annotators' votes
--   label: the sound's name. Null is the mean over labels
--   k: how many of the best are counted
--   precision: the share of those judged that are right
--   judged, unjudged: how many of the K have an answer, and how many have none
--   votes: how many votes the judged segments have
WITH best_clips AS (
    -- `min_by` keeps 40 rows a label, where a window would sort them all.
    SELECT
        run, dataset, label, simulated,
        bool_or(positive) AS is_carried,
        bool_or(heard) AS is_heard,
        min_by({positive: positive, heard: heard}, (-score, clip_id), 40) AS top
    FROM scores
    GROUP BY ALL
),

ranked AS (
    SELECT
        run, dataset, 'clip' AS level, 'label' AS truth, label, simulated,
        generate_subscripts(top, 1) AS k, unnest(top).positive AS present, NULL::BIGINT AS votes
    FROM best_clips
    WHERE is_carried
    UNION ALL
    SELECT
        run, dataset, 'clip', 'human', label, simulated,
        generate_subscripts(top, 1), unnest(top).heard, NULL
    FROM best_clips
    WHERE is_heard
    UNION ALL
    SELECT run, dataset, level, truth, label, simulated, rank, present, votes * (present IS NOT NULL)::INTEGER
    FROM judgements
),

per_label AS (
    SELECT
        *,
        avg(present::INTEGER) OVER so_far AS precision,
        count(present) OVER so_far AS judged,
        sum(votes) OVER so_far AS votes_so_far,
        bool_or(truth = 'label' AND present IS NOT NULL) OVER of_label AS has_own_truth,
        bool_or(truth = 'label' AND present IS NOT NULL) OVER of_level AS any_has_own_truth
    FROM ranked
    WINDOW
        so_far AS (PARTITION BY run, dataset, level, truth, label ORDER BY k),
        of_label AS (PARTITION BY run, dataset, level, label),
        of_level AS (PARTITION BY run, dataset, level)
)

SELECT
    run, dataset, level, truth, label, k,
    if(
        label IS NULL AND level <> 'clip' AND bool_or(any_has_own_truth),
        avg(precision) FILTER (has_own_truth),
        avg(precision)
    ) AS precision,
    sum(judged)::BIGINT AS judged,
    sum(k - judged)::BIGINT AS unjudged,
    simulated OR truth = 'simulated' AS simulated,
    sum(votes_so_far)::BIGINT AS votes
FROM per_label
GROUP BY run, dataset, level, truth, k, simulated, ROLLUP (label)
