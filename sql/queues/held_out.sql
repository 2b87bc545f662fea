-- Validation and test clips, in equal parts of at most 30 s, which an annotator can hear to the end.
-- Each label of a clip is asked of part after part, until it is heard. In a background clip, each
-- part is asked about in which a run raised an alarm. No vote changes these rows: the site itself
-- passes over what is settled, in whichever queue and whenever that happens.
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

labelled AS (
    SELECT
        dataset, clip_id, label, rank, unnest(range(parts)) AS part,
        md5(dataset) || md5(clip_id) || label_key(label) AS whole
    FROM held_out
    JOIN recent.held_out_order USING (dataset, version, clip_id)
),

alarms AS (
    SELECT
        dataset, clip_id, label,
        floor(
            parts * ((alarm.start_s + alarm.end_s) / 2 - clip.start_s) / (clip.end_s - clip.start_s)
        )::BIGINT AS part,
        list([alarm.start_s, alarm.end_s]) AS alarms
    FROM recent.false_alarms AS alarm
    JOIN held_out AS clip USING (dataset, clip_id)
    WHERE latest AND len(labels) = 0 AND part BETWEEN 0 AND parts - 1
        AND (len($runs::VARCHAR[]) = 0 OR list_contains($runs::VARCHAR[], run))
    GROUP BY ALL
),

asked AS (
    FROM labelled
    UNION ALL BY NAME
    SELECT *, dense_rank() OVER (PARTITION BY dataset, label ORDER BY md5(clip_id), part) AS rank
    FROM alarms
)

SELECT
    clip.dataset, clip.clip_id,
    if(part = 0, start_s, round(start_s + (end_s - start_s) * part / parts, 3)) AS start_s,
    if(
        part = parts - 1,
        end_s,
        round(clip.start_s + (end_s - clip.start_s) * (part + 1) / parts, 3)
    ) AS end_s,
    label, rank + part / 1e6 AS tier, whole, alarms
FROM asked
JOIN held_out AS clip USING (dataset, clip_id)
