-- New passages that share keys with others, and the shifts in frames at which several line up.
-- `fresh` holds the keys of the new ones, which are not stored yet.
WITH shared AS (
    SELECT fresh.passage, known.passage AS other, known.frame - fresh.frame AS shift
    FROM stored.fingerprint_keys AS known
    JOIN fresh USING (key)
    UNION ALL
    SELECT fresh.passage, twin.passage, twin.frame - fresh.frame
    FROM fresh AS twin
    JOIN fresh USING (key)
    WHERE fresh.passage < twin.passage
),

lined_up AS (
    SELECT *
    FROM shared
    QUALIFY count(*) OVER (
        PARTITION BY passage, other ORDER BY shift
        RANGE BETWEEN $slack PRECEDING AND $slack FOLLOWING
    ) >= $votes
)

SELECT passage, other, list(shift ORDER BY shift) AS shifts
FROM lined_up
GROUP BY ALL
