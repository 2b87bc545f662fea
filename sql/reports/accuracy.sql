-- Accuracy on single-label test sets, beside that of guessing among the run's labels.
WITH choices AS (
    SELECT run, dataset, count(DISTINCT label) AS labels
    FROM stored_recent.scores
    JOIN evaluations USING (run, run_version, dataset, version)
    WHERE latest
    GROUP BY ALL
)

SELECT
    figure.dataset, run, value AS accuracy, 1 / labels AS chance, labels, n_clips, study,
    study IS NOT NULL AND study IN (SELECT study FROM stored.studies) AS in_a_grid,
    measures, figure.simulated
FROM recent.metrics AS figure
JOIN choices USING (run, dataset)
JOIN runs USING (run, run_version)
WHERE metric = 'accuracy' AND truth = 'label' AND figure.latest
ORDER BY measures DESC, figure.dataset, accuracy DESC, run
