-- Segment-based F1, event-based F1 and PSDS of each run's events against the ground-truth times.
-- Segment-based as in sed_eval: a label is active in each second of the clip that one of its
-- events touches, and the counts are summed over labels and clips.
--   clips: the clips measured, which are those of items with known event times
--   f1, precision, recall: segment-based, micro-averaged over 1 s segments
--   whole_clip_f1: the `f1` of a baseline that marks each whole clip with its own labels
--   event_f1, event_precision, event_recall: event-based, with a 200 ms collar, micro-averaged
--   event_macro_f1: event-based F1, as a mean over labels
--   psds1: the polyphonic sound detection score, with DTC and GTC of 0.7
--   psds2: the same with 0.1, and with a cost for cross-triggers
--   psds_min_threshold: the lowest threshold in PSDS. Compare runs only at the same one
WITH timed AS MATERIALIZED (
    SELECT
        *,
        dense_rank() OVER (ORDER BY run, dataset, split) AS subset,
        row_number() OVER (ORDER BY run, dataset, split, clip_id) AS clip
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

-- The events that count, cut to their clips. Two spellings of one known event are one event.
judged_spans AS MATERIALIZED (
    SELECT
        subset, clip, sound, kind, scan.start_s AS clip_start_s,
        greatest(span.start_s, scan.start_s) AS start_s,
        least(span.end_s, scan.end_s) AS end_s
    FROM (SELECT DISTINCT * EXCLUDE (label), label_key(label) AS sound FROM spans) AS span
    JOIN timed AS scan USING (run, dataset, clip_id)
    JOIN judged USING (run, dataset, sound)
    WHERE span.start_s < scan.end_s AND span.end_s > scan.start_s
),

known_events AS (FROM judged_spans WHERE kind = 'known'),

estimated_events AS (FROM judged_spans WHERE kind = 'detected'),

scored_segments AS (
    SELECT
        subset, clip, label_key(label) AS sound, score,
        segment.start_s, segment.end_s, core_start_s, core_end_s
    FROM detections AS segment
    JOIN timed USING (run, dataset, clip_id)
),

-- Rounding keeps 13.1 - 3.1 from reaching into an eleventh second.
seconds AS (
    SELECT
        subset, clip, sound, kind,
        unnest(range(
            floor(round(start_s - clip_start_s, 6))::BIGINT,
            ceil(round(end_s - clip_start_s, 6))::BIGINT
        )) AS second
    FROM judged_spans
),

cells AS (
    SELECT
        subset,
        bool_or(kind = 'known') AS known,
        bool_or(kind = 'detected') AS detected,
        bool_or(kind = 'whole') AS whole
    FROM seconds
    GROUP BY subset, clip, sound, second
),

figures AS (
    SELECT
        subset,
        2 * count_if(known AND detected) / nullif(count_if(known) + count_if(detected), 0) AS f1,
        count_if(known AND detected) / nullif(count_if(detected), 0) AS precision,
        count_if(known AND detected) / nullif(count_if(known), 0) AS recall,
        2 * count_if(known AND whole) / nullif(count_if(known) + count_if(whole), 0)
            AS whole_clip_f1
    FROM cells
    GROUP BY ALL
),

subsets AS (
    SELECT
        subset, run, dataset, split, count(*) AS clips, bool_or(simulated) AS simulated,
        sum(end_s - start_s) AS duration_s, max(floor) AS floor
    FROM timed
    GROUP BY ALL
)

SELECT
    run, dataset, split, clips, f1, whole_clip_f1, precision, recall, simulated,
    event_f1, event_precision, event_recall, event_macro_f1, psds1, psds2, psds_min_threshold
FROM subsets
LEFT JOIN figures USING (subset)
LEFT JOIN event_based_metrics('known_events', 'estimated_events') USING (subset)
LEFT JOIN psds('known_events', 'scored_segments', 'subsets') USING (subset)
ORDER BY run, dataset, list_position(['train', 'val', 'test'], split)
