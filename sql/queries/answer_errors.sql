-- How many answers each version got wrong, in the test of a run's latest version.
SELECT
    scored_version AS run_version,
    count(*) FILTER (detected <> correct) AS errors,
    count(*) AS answers,
    least(count(*) FILTER (correct), count(*) FILTER (NOT correct)) AS of_rarer_kind
FROM answer_scores
WHERE run = $run AND run_version = $run_version
GROUP BY scored_version
