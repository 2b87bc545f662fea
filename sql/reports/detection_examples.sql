-- Six clips with detected events, sampled at random over runs and labels, held-out ones first.
--   detected: the run's events in the clip
--   known: the ground-truth events in the clip, if any were imported
WITH scanned AS MATERIALIZED (
    FROM recent.scans WHERE latest
),

found AS MATERIALIZED (
    SELECT
        run, dataset, clip_id,
        list({label: label, start_s: start_s, end_s: end_s} ORDER BY start_s, label) AS detected,
        arg_max(label, (score, label)) AS top_label
    FROM detected_events
    GROUP BY ALL
),

-- Ordered by a hash, so that the examples are no better than the rest, and the same each time.
candidates AS (
    SELECT
        *,
        (split = 'train', item_id NOT IN (SELECT item_id FROM events), split = 'val') AS tier,
        md5(run || dataset || clip_id) AS lot
    FROM found
    JOIN scanned USING (run, dataset, clip_id)
),

ranked AS (
    SELECT *, row_number() OVER (PARTITION BY run, top_label ORDER BY tier, lot) AS nth_of_label
    FROM candidates
),

chosen AS (
    SELECT *
    FROM ranked
    ORDER BY tier, row_number() OVER (PARTITION BY run ORDER BY tier, nth_of_label, lot), run
    LIMIT 6
)

SELECT
    run, dataset, version, clip_id, split, detected,
    (
        SELECT list(
            {label: label, start_s: events.start_s, end_s: events.end_s}
            ORDER BY events.start_s, label
        )
        FROM events
        WHERE events.item_id = chosen.item_id
            AND events.start_s < chosen.end_s AND events.end_s > chosen.start_s
    ) AS known,
    simulated
FROM chosen
ORDER BY run, dataset, clip_id
