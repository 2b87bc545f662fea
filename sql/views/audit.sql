-- Each training label of a dataset's newest audited version, and its probability of a label error.
--   suspicion: the probability of a label error
--   better_label: another label that fits the clip better
--   judged: false if the label has too few groups, and so gets the dataset's noise rate
WITH newest AS (
    SELECT dataset, max(version) AS version FROM stored.audits GROUP BY dataset
)

SELECT dataset, clip_id, label, suspicion, better_label, judged, version, simulated
FROM stored_recent.findings
JOIN newest USING (dataset, version)
JOIN datasets USING (dataset, version)
