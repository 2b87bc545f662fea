-- The confusion matrix: what each label's test clips were classified as, on single-label test sets.
--   predicted: the label with the highest score
--   clips: test clips of `label` that were classified as `predicted`
--   share: their share of the test clips of `label`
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
