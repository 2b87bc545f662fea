-- AP and AUC per label, their means and accuracy, for every version.
SELECT
    run, run_version, dataset, version, 'test' AS split, 'label' AS truth,
    metric, label, value, figure.n_clips, measures, simulated, latest
FROM stored.metrics AS figure
JOIN evaluations USING (run, run_version, dataset, version)
