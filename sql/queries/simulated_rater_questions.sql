-- The questions to annotate for a study's runs and crawl, with answers from the reference events.
-- A sound is audible when a quarter of a second of it, or half of it, lies within the span.
WITH question AS (
    SELECT item_id, start_s, end_s, label
    FROM top_segments
    SEMI JOIN (FROM runs WHERE latest AND study = $study) USING (run)
    UNION
    SELECT item_id, start_s, end_s, label FROM sampled_clips WHERE dataset = $crawl
)

SELECT
    item_id, question.start_s, question.end_s, question.label,
    count(*) FILTER (
        label_key(event.label) = label_key(question.label)
        AND least(event.end_s, question.end_s) - greatest(event.start_s, question.start_s)
        >= least(0.25, (event.end_s - event.start_s) / 2)
    ) > 0 AS present
FROM question
JOIN events AS event USING (item_id)
GROUP BY ALL
ORDER BY ALL
