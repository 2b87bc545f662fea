-- The labels of a run that a crawl's queries cannot judge, and that `query_truth` leaves out.
--   crawl: the crawled dataset
--   reason: why its queries cannot judge the label
SELECT
    if(made_by = 'select', parent, known.dataset) AS crawl, study, run, label,
    if(clips = 0, 'no measured clip has it', 'every measured clip has it') AS reason
FROM segment_labels AS known
JOIN runs USING (run)
JOIN datasets ON datasets.dataset = known.dataset
WHERE NOT can_be_judged AND runs.latest AND datasets.latest
ORDER BY crawl, study, run, reason, label
