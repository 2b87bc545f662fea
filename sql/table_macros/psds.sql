-- The polyphonic sound detection score of each subset of clips, in DCASE's scenarios 1 and 2.
-- The arguments name tables:
--   reference_events (subset, clip, sound, start_s, end_s)
--   segment_scores   (subset, clip, sound, score, start_s, end_s, core_start_s, core_end_s)
--   subset_sizes     (subset, duration_s, floor), where every score from `floor` up is present
CREATE OR REPLACE MACRO psds(reference_events, segment_scores, subset_sizes) AS TABLE
WITH scenarios (scenario, dtc, gtc, cttc, alpha_ct, alpha_st, max_efpr) AS (
    VALUES (1, 0.7, 0.7, NULL, 0.0, 1.0, 100), (2, 0.1, 0.1, 0.3, 0.5, 1.0, 100)
),

-- Thresholds are in hundredths: 1, 3, ..., 99, less those below the floor.
operating_points AS MATERIALIZED (
    SELECT subset, point, duration_s / 3600 AS hours
    FROM query_table(subset_sizes), range(1, 100, 2) AS points (point)
    WHERE point / 100 >= floor
),

-- PSDS is defined only for disjoint events of a class, so those that overlap or touch are joined.
reference_onsets AS (
    SELECT *, coalesce(start_s > max(end_s) OVER earlier, true) AS is_onset
    FROM query_table(reference_events)
    WHERE end_s > start_s
    WINDOW earlier AS (
        PARTITION BY clip, sound ORDER BY start_s, end_s
        ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    )
),

reference AS MATERIALIZED (
    SELECT
        subset, clip, sound, min(start_s) AS start_s, max(end_s) AS end_s,
        row_number() OVER () AS event
    FROM (
        SELECT *, sum(is_onset::INTEGER) OVER (PARTITION BY clip, sound ORDER BY start_s) AS nth
        FROM reference_onsets
    )
    GROUP BY subset, clip, sound, nth
),

classes AS MATERIALIZED (
    SELECT
        subset, sound, count(*) AS n_events, sum(end_s - start_s) / 3600 AS event_hours,
        count(*) OVER (PARTITION BY subset) AS n_classes
    FROM reference
    GROUP BY subset, sound
),

-- Each segment with the highest operating point that it reaches.
active AS MATERIALIZED (
    SELECT *, least(99, 2 * floor(round((100 * score - 1) / 2, 10)) + 1)::INTEGER AS last_point
    FROM query_table(segment_scores)
    JOIN (SELECT subset, min(point) AS lowest FROM operating_points GROUP BY subset) USING (subset)
    SEMI JOIN classes USING (subset, sound)
    WHERE last_point >= lowest
),

-- The ranges of points over which the same segments of a clip are active, to merge each only once.
point_ranges AS MATERIALIZED (
    SELECT
        *,
        coalesce(lag(last_point) OVER (PARTITION BY clip, sound ORDER BY last_point) + 2, lowest)
            AS first_point,
        row_number() OVER () AS range_id
    FROM (SELECT DISTINCT subset, clip, sound, last_point, lowest FROM active)
),

thresholded AS (
    SELECT
        range_id AS clip_id, start_s, end_s, core_start_s, core_end_s,
        active.last_point AS score, point_ranges.last_point AS threshold,
        NULL AS run, NULL AS dataset, NULL AS label, NULL AS simulated
    FROM active
    JOIN point_ranges USING (clip, sound)
),

-- An event only grows as the threshold falls, so each span is detected over one range of points.
estimated AS MATERIALIZED (
    SELECT
        subset, clip, sound, start_s, end_s,
        min(first_point) AS first_point, max(last_point) AS last_point,
        row_number() OVER () AS detection
    FROM merge_segments('thresholded')
    JOIN point_ranges ON range_id = clip_id
    WHERE end_s > start_s
    GROUP BY subset, clip, sound, start_s, end_s
),

-- Joining on the minute keeps a long clip from pairing every event with every other.
intersections AS MATERIALIZED (
    SELECT
        detection, event, known.sound, known.end_s - known.start_s AS known_s,
        least(found.end_s, known.end_s) - greatest(found.start_s, known.start_s) AS shared_s
    FROM (
        SELECT *, unnest(range(floor(start_s / 60)::INT, ceil(end_s / 60)::INT)) AS minute
        FROM estimated
    ) AS found
    JOIN (
        SELECT *, unnest(range(floor(start_s / 60)::INT, ceil(end_s / 60)::INT)) AS minute
        FROM reference
    ) AS known USING (clip, minute)
    WHERE shared_s > 0 AND minute = floor(greatest(found.start_s, known.start_s) / 60)
),

class_intersections AS MATERIALIZED (
    SELECT detection, sound, round(sum(shared_s), 6) AS shared_s
    FROM intersections
    GROUP BY detection, sound
),

-- The detection tolerance criterion (DTC): enough of a detection lies within its class's events.
tolerated AS MATERIALIZED (
    SELECT
        estimated.*, scenario, gtc, cttc, alpha_ct,
        coalesce(shared_s >= round(dtc * (end_s - start_s), 6), false) AS meets_dtc
    FROM estimated
    LEFT JOIN class_intersections USING (detection, sound)
    CROSS JOIN scenarios
),

-- How much of each reference event such detections cover, from each point where that changes.
coverage AS (
    SELECT
        scenario, gtc, subset, sound, known_s, point, lead(point) OVER by_point AS next_point,
        sum(sum(change_s)) OVER by_point AS covered_s
    FROM (
        SELECT
            scenario, gtc, subset, sound, event, known_s,
            unnest([first_point, last_point + 2]) AS point,
            unnest([shared_s, -shared_s]) AS change_s
        FROM tolerated
        JOIN intersections USING (detection, sound)
        WHERE meets_dtc
    )
    GROUP BY scenario, gtc, subset, sound, event, known_s, point
    WINDOW by_point AS (PARTITION BY event, scenario ORDER BY point)
),

-- The ground truth intersection criterion (GTC): enough of the event is covered.
true_positives AS (
    SELECT scenario, subset, sound, unnest(range(point, next_point, 2)) AS point, tp
    FROM (
        SELECT scenario, subset, sound, point, next_point, count(*) AS tp
        FROM coverage
        WHERE round(covered_s, 6) >= round(gtc * known_s, 6)
        GROUP BY ALL
    )
),

-- Any other detection is a false positive. It is also a cross-trigger on each other class that
-- covers enough of it (CTTC), and the rate of those is averaged over the other classes.
errors AS (
    SELECT scenario, subset, sound, first_point, last_point, 1 AS fp, 0 AS ct_rate
    FROM tolerated
    WHERE NOT meets_dtc
    UNION ALL
    SELECT
        scenario, found.subset, found.sound, first_point, last_point, 0,
        alpha_ct / event_hours / (n_classes - 1)
    FROM tolerated AS found
    JOIN class_intersections AS other USING (detection)
    JOIN classes ON classes.subset = found.subset AND classes.sound = other.sound
    WHERE NOT meets_dtc AND other.sound <> found.sound
        AND shared_s >= round(cttc * (end_s - start_s), 6)
),

error_counts AS (
    SELECT scenario, subset, sound, point, sum(fp) AS fp, sum(ct_rate) AS ct_rate
    FROM (SELECT *, unnest(range(first_point, last_point + 1, 2)) AS point FROM errors)
    GROUP BY ALL
),

-- Each class's ROC: the best true positive ratio up to each effective false positive rate (eFPR).
class_rocs AS (
    SELECT
        scenario, subset, sound, n_classes,
        coalesce(fp / hours + ct_rate, 0) AS efpr,
        max(tp / n_events) OVER (PARTITION BY scenario, subset, sound ORDER BY efpr) AS tpr
    FROM (SELECT scenario, subset, sound, point, sum(tp) AS tp FROM true_positives GROUP BY ALL)
    LEFT JOIN error_counts USING (scenario, subset, sound, point)
    JOIN operating_points USING (subset, point)
    JOIN classes USING (subset, sound)
),

-- Running sums of these steps give the mean and the variance over classes, without a row for
-- every class at every other class's eFPR.
steps AS (
    SELECT *, lag(tpr, 1, 0) OVER (PARTITION BY scenario, subset, sound ORDER BY efpr) AS previous
    FROM class_rocs
),

psd_roc AS (
    SELECT
        scenario, subset, efpr, lead(efpr) OVER by_efpr AS next_efpr,
        sum(sum((tpr - previous) / n_classes)) OVER by_efpr AS mean,
        sum(sum((tpr ^ 2 - previous ^ 2) / n_classes)) OVER by_efpr AS mean_square
    FROM steps
    GROUP BY scenario, subset, efpr
    WINDOW by_efpr AS (PARTITION BY scenario, subset ORDER BY efpr)
),

areas AS (
    SELECT
        subset, scenario,
        sum(
            greatest(0, mean - alpha_st * sqrt(greatest(0, round(mean_square - mean ^ 2, 13))))
            * (least(next_efpr, max_efpr) - efpr) / max_efpr
        ) AS area
    FROM psd_roc
    JOIN scenarios USING (scenario)
    WHERE efpr < max_efpr
    GROUP BY ALL
)

SELECT
    subset,
    coalesce(max(area) FILTER (scenario = 1), 0) AS psds1,
    coalesce(max(area) FILTER (scenario = 2), 0) AS psds2,
    min(point) / 100 AS psds_min_threshold
FROM operating_points
SEMI JOIN classes USING (subset)
LEFT JOIN areas USING (subset)
GROUP BY subset
