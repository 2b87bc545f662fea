-- Each run's latest version, and whether its dataset's training clips have changed since.
WITH training_sets AS (
    SELECT
        dataset, version, count(*) AS clips,
        bit_xor(hash(clip_id, labels, start_s, end_s, recording)) AS content
    FROM recent.clip_versions
    JOIN (SELECT DISTINCT dataset FROM runs WHERE latest) USING (dataset)
    WHERE split = 'train' AND status = 'ready'
    GROUP BY dataset, version
),

used AS (
    -- A probe learns from further clips, which do not count here.
    SELECT run, count(DISTINCT clip_id) AS clips
    FROM run_clips
    JOIN (SELECT run, dataset, version FROM runs WHERE latest) USING (run)
    SEMI JOIN recent.clip_versions USING (dataset, version, clip_id, item_id, split)
    WHERE split = 'train'
    GROUP BY run
)

SELECT
    runs.run, run_version, runs.dataset, runs.version, val_dataset, runs.recipe, study, used.clips,
    model,
    newest.version AS dataset_latest,
    -- A study's runs are deliberately trained on a frozen set of clips.
    study IS NULL AND model <> 'external' AND (
        current_set.content IS DISTINCT FROM trained_set.content
        -- A probe may have learnt from a left-out clip, as a validation clip.
        OR current_set.clips
            NOT BETWEEN used.clips + if(model = 'probe', 0, left_out) AND used.clips + left_out
    ) AS is_behind,
    runs.run IN (SELECT run FROM evaluations WHERE latest) AS is_evaluated
FROM runs
LEFT JOIN used USING (run)
LEFT JOIN datasets AS newest ON newest.dataset = runs.dataset AND newest.latest
LEFT JOIN training_sets AS current_set ON current_set.dataset = runs.dataset AND current_set.version = newest.version
LEFT JOIN training_sets AS trained_set
    ON trained_set.dataset = runs.dataset AND trained_set.version = runs.version
WHERE runs.latest
ORDER BY runs.run
