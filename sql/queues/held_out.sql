-- Validation and test clips, in equal parts of at most 30 s, which a rater can hear to the end.
-- Each label of a clip is asked of part after part, until it is heard. In a background clip, only
-- the parts are asked about in which a run raised an alarm.
WITH in_use AS (
    SELECT dataset
    FROM datasets
    WHERE labelled_by_query
        AND dataset IN (SELECT val_dataset FROM runs UNION SELECT dataset FROM stored.evaluations)
),

held_out AS MATERIALIZED (
    SELECT
        clip.dataset, clip.version, clip_id, split, start_s, end_s, labels,
        greatest(1, ceil((end_s - start_s - 0.05) / 30))::BIGINT AS parts
    FROM clips AS clip
    JOIN datasets USING (dataset, version)
    WHERE split <> 'train' AND status = 'ready'
        AND if(
            len($datasets::VARCHAR[]) = 0,
            if(EXISTS (FROM in_use), clip.dataset IN (FROM in_use), made_by = 'crawl'),
            list_has_any($datasets::VARCHAR[], [clip.dataset, if(made_by = 'mix', parent, NULL)])
        )
),

asked AS (
    SELECT dataset, clip_id, label, unnest(range(parts)) AS part
    FROM (SELECT *, unnest(labels) AS label FROM held_out)
    UNION
    SELECT
        dataset, clip_id, label,
        floor(
            parts * ((alarm.start_s + alarm.end_s) / 2 - clip.start_s) / (clip.end_s - clip.start_s)
        )::BIGINT AS part
    FROM recent.false_alarms AS alarm
    JOIN held_out AS clip USING (dataset, clip_id)
    WHERE latest AND len(labels) = 0 AND part BETWEEN 0 AND parts - 1
        AND (len($runs::VARCHAR[]) = 0 OR list_contains($runs::VARCHAR[], run))
)

SELECT
    clip.dataset, clip.clip_id,
    if(part = 0, start_s, round(start_s + (end_s - start_s) * part / parts, 3)) AS start_s,
    if(
        part = parts - 1,
        end_s,
        round(clip.start_s + (end_s - clip.start_s) * (part + 1) / parts, 3)
    ) AS end_s,
    asked.label,
    -- Clips come in a random order, evenly over labels and splits, and each one's parts in turn.
    dense_rank() OVER (
        PARTITION BY clip.dataset, split, asked.label, len(labels) = 0
        ORDER BY md5('held out' || clip.clip_id)
    ) + part / 1e6 AS tier,
    md5(clip.dataset) || md5(clip.clip_id) || label_key(asked.label) AS whole
FROM asked
JOIN held_out AS clip USING (dataset, clip_id)
-- The other queues may have settled it: one heard segment is enough.
ANTI JOIN recent.clip_verdicts AS said
    ON said.dataset = clip.dataset AND said.version = clip.version AND said.clip_id = clip.clip_id
    AND label_key(said.label) = label_key(asked.label)
