-- The mAP of a run's versions on the best reference that scores at least two of them.
-- That is test clips which reach the newest version: by annotators, by test labels, or by the query.
-- Failing those, it is each version's own validation clips.
WITH scored AS (
    SELECT
        comparison || truth AS reference, 1 AS rank, run_version, map, map_high, n_clips, measures,
        dataset
    FROM comparisons
    WHERE is_trend AND run = $run
    UNION ALL BY NAME
    SELECT
        dataset || '@' || version AS reference, 2 AS rank, run_version, value AS map,
        evaluations.n_clips, measures, dataset
    FROM stored.metrics
    JOIN evaluations USING (run, run_version, dataset, version)
    WHERE run = $run AND metric = 'map'
    UNION ALL BY NAME
    SELECT '' AS reference, 3 AS rank, run_version, val_map AS map, 'validation' AS measures
    FROM stored.epochs
    JOIN runs USING (run, run_version)
    WHERE run = $run AND epoch = best_epoch
),

chosen AS (
    SELECT reference
    FROM scored
    GROUP BY reference, rank, measures
    HAVING count(*) > 1
    ORDER BY
        rank = 3, max(run_version) DESC, rank, count(map_high) = 0,
        list_position(['listeners', 'test labels'], measures) NULLS LAST, max(n_clips) DESC,
        reference
    LIMIT 1
)

SELECT run_version, map, map_high, measures, dataset
FROM scored
SEMI JOIN chosen USING (reference)
WHERE isfinite(map)
