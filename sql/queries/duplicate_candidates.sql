-- Candidate near-duplicates: pairs of spans with at least `$votes` matching fingerprint keys at
-- nearly the same offset (within `$slack` frames). `fresh` holds the new spans' keys, not yet stored.
WITH matches AS (
    SELECT fresh.passage, indexed.passage AS other, indexed.frame - fresh.frame AS shift
    FROM stored.fingerprint_keys AS indexed
    JOIN fresh USING (key)
    UNION ALL
    SELECT fresh.passage, second.passage, second.frame - fresh.frame
    FROM fresh AS second
    JOIN fresh USING (key)
    WHERE fresh.passage < second.passage
),

aligned AS (
    SELECT *
    FROM matches
    QUALIFY count(*) OVER (
        PARTITION BY passage, other ORDER BY shift
        RANGE BETWEEN $slack PRECEDING AND $slack FOLLOWING
    ) >= $votes
)

SELECT passage, other, list(shift ORDER BY shift) AS shifts
FROM aligned
GROUP BY ALL
