-- Seconds in which a label's sound is present, over the clip's seconds, where times are known.
--   density: the share of the clip in which the sound is present
--   noise: the rest, 1 - density
WITH labelled AS (
    SELECT dataset, clip_id, item_id, split, start_s, end_s, simulated, unnest(labels) AS label
    FROM clips
    WHERE status <> 'unusable' AND end_s IS NOT NULL AND item_id IN (SELECT item_id FROM events)
),

inside AS (
    SELECT
        dataset, clip_id, labelled.label,
        greatest(event.start_s, labelled.start_s) AS from_s,
        least(event.end_s, labelled.end_s) AS to_s
    FROM labelled
    JOIN events AS event
        ON event.item_id = labelled.item_id AND label_key(event.label) = label_key(labelled.label)
    WHERE from_s < to_s
),

-- Where events overlap, each adds only what lies past the end of those before it.
added AS (
    SELECT
        dataset, clip_id, label,
        greatest(0, to_s - greatest(from_s, max(to_s) OVER earlier)) AS seconds
    FROM inside
    WINDOW earlier AS (
        PARTITION BY dataset, clip_id, label ORDER BY from_s, to_s
        ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    )
)

SELECT
    dataset, clip_id, split, label,
    coalesce(sum(seconds), 0) / (end_s - start_s) AS density,
    1 - density AS noise,
    simulated
FROM labelled
LEFT JOIN added USING (dataset, clip_id, label)
GROUP BY dataset, clip_id, split, label, start_s, end_s, simulated
