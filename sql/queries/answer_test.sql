-- One version's test, before and after: the share of each label's "yes" and "no" that is detected.
-- A null label is all of them. `mended` and `broken` count the answers whose result changed.
WITH scores AS (
    FROM answer_scores WHERE run = $run AND run_version = $run_version
),

before AS (
    SELECT answer_id, scored_version AS before_version, detected AS was_detected
    FROM scores
    WHERE scored_version < run_version
    QUALIFY scored_version = max(scored_version) OVER ()
),

counted AS (
    SELECT
        label, correct, any_value(before_version) AS before_version,
        count(*) AS trials,
        count(DISTINCT recording) AS recordings,
        count(*) FILTER (was_detected) AS before,
        count(*) FILTER (detected) AS after,
        count(*) FILTER (is_learnt) AS learnt,
        count(*) FILTER (detected = correct AND was_detected <> correct) AS mended,
        count(*) FILTER (detected <> correct AND was_detected = correct) AS broken
    FROM scores
    LEFT JOIN before USING (answer_id)
    WHERE scored_version = run_version
    GROUP BY ROLLUP (label), ROLLUP (correct)
    HAVING count(*) > 0
),

by_moment AS (
    FROM counted UNPIVOT (successes FOR moment IN (before, after))
)

FROM wilson_interval('by_moment')
ORDER BY label NULLS LAST
