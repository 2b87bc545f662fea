-- Accuracy on single-label test sets, beside that of guessing among the run's labels.
--   accuracy: the share of test clips whose highest score is for their label
--   chance: the accuracy of guessing
--   labels: the number of labels that the run chooses among
--   in_a_grid: whether the run is one of a weak-label study's conditions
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
