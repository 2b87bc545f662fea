-- Event-based F1 for each subset of clips, as sed_eval computes it with DCASE's collars.
-- Both arguments name tables of events: (subset, clip, sound, start_s, end_s). The estimated
-- events of one sound in one clip must not overlap. The reference events may.
CREATE OR REPLACE MACRO event_based_metrics(reference_events, estimated_events) AS TABLE
WITH collars AS (SELECT 0.2::DOUBLE AS collar_s, 0.2::DOUBLE AS share_of_length),

-- Joining on the onset's second keeps a long clip from pairing every event with every other.
reference AS (
    SELECT *, unnest(range(floor(start_s)::BIGINT - 1, floor(start_s)::BIGINT + 2)) AS second
    FROM (SELECT *, row_number() OVER () AS event FROM query_table(reference_events))
),

-- The onsets of the estimated events that each reference event could match. Differences are
-- rounded, so that exactly 200 ms is within the collar wherever it lies in the clip.
candidates AS (
    SELECT subset, clip, sound, list_sort(list(estimate.start_s)) AS onsets
    FROM reference
    JOIN (SELECT *, floor(start_s)::BIGINT AS second FROM query_table(estimated_events)) AS estimate
        USING (subset, clip, sound, second)
    CROSS JOIN collars
    WHERE round(abs(estimate.start_s - reference.start_s), 6) <= collar_s
        AND round(abs(estimate.end_s - reference.end_s), 6)
            <= round(greatest(collar_s, share_of_length * (reference.end_s - reference.start_s)), 6)
    GROUP BY subset, clip, sound, event
),

-- A maximum bipartite matching. Estimated events do not overlap, so a reference event's candidates
-- are consecutive and this greedy rule is optimal: in order of their last candidate, reference
-- events take their earliest candidate that is still free.
matchings AS (
    SELECT
        subset, sound,
        len(list_reduce(
            list(onsets ORDER BY onsets[-1]),
            lambda taken, options: taken || [o FOR o IN options IF NOT list_contains(taken, o)][:1],
            []::DOUBLE[]
        )) AS hits
    FROM candidates
    GROUP BY subset, clip, sound
),

counts AS (
    SELECT subset, sound, sum(hits) AS hits, sum(known) AS known, sum(estimated) AS estimated
    FROM (
        SELECT subset, sound, hits, 0 AS known, 0 AS estimated FROM matchings
        UNION ALL
        SELECT subset, sound, 0, 1, 0 FROM query_table(reference_events)
        UNION ALL
        SELECT subset, sound, 0, 0, 1 FROM query_table(estimated_events)
    )
    GROUP BY subset, sound
)

SELECT
    subset,
    2 * sum(hits) / sum(known + estimated) AS event_f1,
    sum(hits) / nullif(sum(estimated), 0) AS event_precision,
    sum(hits) / nullif(sum(known), 0) AS event_recall,
    avg(2 * hits / (known + estimated)) FILTER (known > 0) AS event_macro_f1
FROM counts
GROUP BY subset
