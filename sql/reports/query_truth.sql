-- Precision@K over segments, by the query and by listeners: each run's, and a crawl's combined.
-- A null run is the mean of the runs, weighted by their numbers of labels.
WITH sized AS (
    SELECT run, run_version, dataset, max(len(labels)) AS labels
    FROM stored.scan_shards
    GROUP BY ALL
),

curves AS (
    SELECT
        if(made_by = 'select', parent, curve.dataset) AS crawl,
        study, run, level, truth, k, precision, judged, unjudged, labels, labelled_by_query,
        curve.simulated
    FROM precision_at_k AS curve
    JOIN runs USING (run)
    JOIN sized USING (run, run_version)
    JOIN datasets ON datasets.dataset = curve.dataset
    WHERE level <> 'clip' AND label IS NULL AND runs.latest AND datasets.latest
        AND sized.dataset = curve.dataset
)

SELECT
    crawl, study, run, level, truth, k,
    weighted_avg(precision, labels) AS precision,
    sum(judged)::BIGINT AS judged,
    sum(unjudged)::BIGINT AS unjudged,
    bool_and(labelled_by_query) AS labelled_by_query,
    bool_or(simulated) AS simulated
FROM curves
GROUP BY crawl, study, level, truth, k, ROLLUP (run)
ORDER BY crawl, study, run NULLS FIRST, level, truth, k
