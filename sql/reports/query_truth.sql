-- Precision@K over segments, by the query and by annotators: each run's, and a crawl's combined.
-- A null run is the mean of the runs, weighted by their numbers of labels. At each K, all truths
-- are means over the same `labels`: those that the query can judge and that annotators have judged.
--   crawl: the crawled dataset
--   level: `segment`, or `stretch` for segments that do not overlap
--   truth: the ground truth: the query's `label`, or `human` or `simulated` annotators' votes
--   k: how many of each label's highest-scoring segments are counted
--   precision: the share of those judged that are right
--   judged, unjudged: how many segments have an answer, and how many have none
--   labels, votes: how many are behind the mean
--   labelled_by_query: whether the crawl's labels are only search queries
WITH known AS MATERIALIZED (
    SELECT *, count(*) FILTER (can_be_judged) OVER (PARTITION BY run, dataset) AS judged_labels
    FROM segment_labels
),

points AS (
    SELECT
        if(made_by = 'select', parent, curve.dataset) AS crawl,
        study, unnest([run, NULL]) AS mean_of, run, curve.dataset, level, truth, label, k,
        precision, judged, unjudged, votes, can_be_judged, judged_labels, labelled_by_query,
        curve.simulated
    FROM precision_at_k AS curve
    JOIN known USING (run, dataset, label)
    JOIN runs USING (run)
    JOIN datasets ON datasets.dataset = curve.dataset
    WHERE level <> 'clip' AND runs.latest AND datasets.latest
),

-- Where the query can judge no label, the annotators' curve stands alone.
comparable AS (
    SELECT
        *,
        -- A bit for each truth that has a value here.
        sum(1 << list_position(['simulated', 'human', 'label'], truth))
        FILTER (precision IS NOT NULL)
        OVER (PARTITION BY mean_of, run, dataset, level, k, label) AS truths
    FROM points
    QUALIFY can_be_judged OR NOT bool_or(can_be_judged) OVER (PARTITION BY crawl, study, mean_of)
),

marked AS (
    SELECT
        *,
        precision IS NOT NULL
        AND truths = max(truths) OVER (PARTITION BY crawl, study, mean_of, level, k) AS is_counted
    FROM comparable
),

per_run AS (
    SELECT
        crawl, study, mean_of, run, dataset, level, truth, k, labelled_by_query, simulated,
        greatest(judged_labels, 1) AS weight,
        avg(precision) FILTER (is_counted) AS precision,
        count(*) FILTER (is_counted) AS labels,
        sum(judged) AS judged,
        sum(unjudged) AS unjudged,
        sum(votes) FILTER (is_counted) AS votes
    FROM marked
    GROUP BY ALL
)

SELECT
    crawl, study, mean_of AS run, level, truth, k,
    weighted_avg(precision, weight) AS precision,
    sum(judged)::BIGINT AS judged,
    sum(unjudged)::BIGINT AS unjudged,
    bool_and(labelled_by_query) AS labelled_by_query,
    bool_or(simulated) AS simulated,
    sum(labels)::BIGINT AS labels,
    sum(votes)::BIGINT AS votes
FROM per_run
GROUP BY crawl, study, mean_of, level, truth, k
ORDER BY crawl, study, mean_of NULLS FIRST, level, truth, k
