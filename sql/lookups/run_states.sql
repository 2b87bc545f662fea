-- Each run's latest version, and whether its dataset now holds other training clips than it saw.
WITH training_sets AS (
    SELECT
        dataset, version, count(*) AS clips,
        bit_xor(hash(clip_id, labels, start_s, end_s, recording)) AS content
    FROM recent.clip_versions
    JOIN (SELECT DISTINCT dataset FROM runs WHERE latest) USING (dataset)
    WHERE split = 'train' AND status = 'ready'
    GROUP BY dataset, version
),

seen AS (
    SELECT run, count(*) AS clips FROM run_clips WHERE split = 'train' GROUP BY run
)

SELECT
    runs.run, run_version, runs.dataset, runs.version, val_dataset, runs.recipe, study, seen.clips,
    model,
    newest.version AS dataset_latest,
    -- A study's runs keep to the clips that they share, on purpose.
    study IS NULL AND model <> 'external' AND (
        today.content IS DISTINCT FROM back_then.content OR today.clips <> seen.clips + left_out
    ) AS is_behind,
    runs.run IN (SELECT run FROM evaluations WHERE latest) AS is_evaluated
FROM runs
LEFT JOIN seen USING (run)
LEFT JOIN datasets AS newest ON newest.dataset = runs.dataset AND newest.latest
LEFT JOIN training_sets AS today ON today.dataset = runs.dataset AND today.version = newest.version
LEFT JOIN training_sets AS back_then
    ON back_then.dataset = runs.dataset AND back_then.version = runs.version
WHERE runs.latest
ORDER BY runs.run
