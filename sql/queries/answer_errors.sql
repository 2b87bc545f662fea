-- How many answers each version got wrong, in a run's latest test, while the run has answers.
SELECT
    scored_version AS run_version,
    count(*) FILTER (detected <> correct) AS errors,
    count(*) AS answers,
    least(count(*) FILTER (correct), count(*) FILTER (NOT correct)) AS of_rarer_kind
FROM answer_scores
WHERE run = $run
    AND run_version = (SELECT max(run_version) FROM stored.answer_scores WHERE run = $run)
    AND $run IN (SELECT run FROM answers)
GROUP BY scored_version
