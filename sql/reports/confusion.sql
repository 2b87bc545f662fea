-- The confusion matrix: what each label's test clips were classified as, on single-label test sets.
WITH answers AS (
    SELECT
        run, dataset, simulated,
        any_value(label) FILTER (positive) AS label,
        min_by(label, (-score, label)) AS predicted
    FROM stored_recent.scores
    JOIN (
        SELECT run, run_version, dataset, version, simulated
        FROM recent.metrics
        WHERE metric = 'accuracy' AND truth = 'label' AND latest
    ) USING (run, run_version, dataset, version)
    GROUP BY run, dataset, clip_id, simulated
    HAVING bool_or(positive)
)

SELECT
    dataset, run, label, predicted, count(*) AS clips,
    clips / sum(clips) OVER (PARTITION BY run, dataset, label) AS share,
    simulated
FROM answers
GROUP BY run, dataset, label, predicted, simulated
ORDER BY dataset, run, label, clips DESC, predicted
