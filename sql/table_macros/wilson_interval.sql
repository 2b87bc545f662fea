-- Each row's `share` of `successes` in `trials`, with its 95 % Wilson interval: `low` to `high`.
-- `counts` names a table with those two columns.
CREATE OR REPLACE MACRO wilson_interval(counts) AS TABLE
SELECT
    * EXCLUDE (n, z, centre, reach),
    successes / n AS share,
    if(successes = 0 AND n > 0, 0, centre - reach) AS low,
    if(successes = n, 1, centre + reach) AS high
FROM (
    SELECT
        *,
        nullif(trials, 0) AS n,
        1.959963984540054::DOUBLE AS z,
        (successes + z * z / 2) / (n + z * z) AS centre,
        z * sqrt(successes * (n - successes) / n + z * z / 4) / (n + z * z) AS reach
    FROM query_table(counts)
)
