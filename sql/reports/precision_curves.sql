-- Precision@K as a mean over labels, for each run and test set.
--   level: always `clip`
--   k: how many of the highest-scoring clips are counted
--   precision: the share of those that are right
SELECT
    curve.dataset, run, level, truth, k, precision, study,
    if(truth = 'human', 'listeners', measures) AS measures,
    curve.simulated
FROM precision_at_k AS curve
JOIN evaluations AS evaluation USING (run, dataset)
JOIN runs USING (run, run_version)
WHERE label IS NULL AND level = 'clip' AND evaluation.latest AND precision IS NOT NULL
ORDER BY measures DESC, curve.dataset, level, run, k
