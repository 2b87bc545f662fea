-- Each training label of a dataset's newest audited version, with the probability that it is wrong.
--   suspicion: the probability that the label is wrong
--   better_label: another label that fits the clip better
--   judged: false if the label has too few groups, and so gets the dataset's noise rate
WITH newest AS (
    SELECT dataset, max(version) AS version FROM stored.audits GROUP BY dataset
)

SELECT dataset, clip_id, label, suspicion, better_label, judged, version, simulated
FROM stored_recent.findings
JOIN newest USING (dataset, version)
JOIN datasets USING (dataset, version)
