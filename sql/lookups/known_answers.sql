-- What raters would be asked of a study's runs and of its crawl, with the truth where it is known.
-- A sound is audible when a quarter of a second of it, or half of it, lies within the span.
WITH asked AS (
    SELECT item_id, start_s, end_s, label
    FROM top_segments
    SEMI JOIN (FROM runs WHERE latest AND study = $study) USING (run)
    UNION
    SELECT item_id, start_s, end_s, label FROM sampled_clips WHERE dataset = $crawl
)

SELECT
    item_id, asked.start_s, asked.end_s, asked.label,
    count(*) FILTER (
        label_key(event.label) = label_key(asked.label)
        AND least(event.end_s, asked.end_s) - greatest(event.start_s, asked.start_s)
        >= least(0.25, (event.end_s - event.start_s) / 2)
    ) > 0 AS present
FROM asked
JOIN events AS event USING (item_id)
GROUP BY ALL
ORDER BY ALL
