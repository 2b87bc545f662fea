-- Every scoring of a run on a test split: how many clips, and what was left out.
--   left_out: test clips dropped for data leakage
--   untested_labels: the run's labels that no test clip has
--   unknown_labels: the test clips' labels that the run lacks
--   evaluated_at: when it was scored (UTC)
SELECT
    evaluation.*,
    if(labelled_by_query, 'agreement with the query', 'test labels') AS measures,
    runs.simulated OR datasets.simulated AS simulated,
    runs.latest
    AND evaluation.version = max(evaluation.version) OVER (
        PARTITION BY evaluation.run, evaluation.run_version, evaluation.dataset
    ) AS latest
FROM stored.evaluations AS evaluation
JOIN runs USING (run, run_version)
JOIN datasets ON datasets.dataset = evaluation.dataset AND datasets.version = evaluation.version
