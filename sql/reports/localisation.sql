-- Segment-based F1 of each run's events against the known times, beside marking the whole clip.
-- As in sed_eval: a label is active in each second of the clip that one of its events touches,
-- and the counts are summed over labels and clips.
WITH timed AS (
    SELECT *
    FROM recent.scans
    LEFT JOIN seen_clips USING (run, dataset, clip_id)
    WHERE latest
        AND item_id IN (SELECT item_id FROM events)
        AND (seen_in IS NULL OR split IN ('train', seen_in))
),

spans AS (
    SELECT run, dataset, clip_id, 'known' AS kind, label, events.start_s, events.end_s
    FROM timed
    JOIN events USING (item_id)
    UNION ALL
    SELECT run, dataset, clip_id, 'detected', label, start_s, end_s
    FROM detected_events
    UNION ALL
    SELECT run, dataset, clip_id, 'whole', label, start_s, end_s
    FROM timed
    JOIN labels USING (dataset, clip_id)
),

run_labels AS (
    SELECT DISTINCT run, dataset, unnest(shard.labels) AS label
    FROM stored.scan_shards AS shard
    SEMI JOIN timed USING (run, run_version, dataset, shard)
),

-- A label counts if the run can give it, and its times are known somewhere in the dataset.
judged AS (
    SELECT run, dataset, label_key(label) AS sound FROM run_labels
    INTERSECT
    SELECT run, dataset, label_key(label) FROM spans WHERE kind = 'known'
),

-- Rounding keeps 13.1 - 3.1 from reaching into an eleventh second.
seconds AS (
    SELECT
        run, dataset, split, clip_id, sound, kind,
        unnest(range(
            floor(round(greatest(span.start_s, clip.start_s) - clip.start_s, 6))::BIGINT,
            ceil(round(least(span.end_s, clip.end_s) - clip.start_s, 6))::BIGINT
        )) AS second
    FROM (SELECT *, label_key(label) AS sound FROM spans) AS span
    JOIN timed AS clip USING (run, dataset, clip_id)
    JOIN judged USING (run, dataset, sound)
    WHERE span.start_s < clip.end_s AND span.end_s > clip.start_s
),

cells AS (
    SELECT
        run, dataset, split,
        bool_or(kind = 'known') AS known,
        bool_or(kind = 'detected') AS detected,
        bool_or(kind = 'whole') AS whole
    FROM seconds
    GROUP BY run, dataset, split, clip_id, sound, second
),

figures AS (
    SELECT
        run, dataset, split,
        2 * count_if(known AND detected) / nullif(count_if(known) + count_if(detected), 0) AS f1,
        count_if(known AND detected) / nullif(count_if(detected), 0) AS precision,
        count_if(known AND detected) / nullif(count_if(known), 0) AS recall,
        2 * count_if(known AND whole) / nullif(count_if(known) + count_if(whole), 0)
            AS whole_clip_f1
    FROM cells
    GROUP BY ALL
),

sizes AS (
    SELECT run, dataset, split, count(*) AS clips, bool_or(simulated) AS simulated
    FROM timed
    GROUP BY ALL
)

SELECT run, dataset, split, clips, f1, whole_clip_f1, precision, recall, simulated
FROM sizes
LEFT JOIN figures USING (run, dataset, split)
ORDER BY run, dataset, list_position(['train', 'val', 'test'], split)
