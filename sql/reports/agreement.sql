-- Inter-annotator agreement, and Krippendorff's alpha: 1 is full agreement, and 0 is chance.
-- Both count only the questions with two votes or more. Simulated annotators are separate.
--   truth: whether the annotators are `human` or `simulated`
--   raters: the number of annotators
--   questions, votes: how many have two votes or more, and their votes
--   agreement: the share of pairs of votes on one question that agree
--   unanimous: the share of questions whose votes all agree
--   alpha: Krippendorff's alpha
WITH cast_by AS (
    SELECT if(simulated, 'simulated', 'human') AS truth, count(DISTINCT rater) AS raters
    FROM votes
    GROUP BY ALL
),

summed AS (
    SELECT
        truth,
        count(*) AS questions,
        sum(votes)::BIGINT AS n,
        sum(yes) AS n_yes,
        sum(yes * (votes - yes)) / sum(votes * (votes - 1) / 2) AS split_pairs,
        sum(yes * (votes - yes) / (votes - 1)) AS coincidences,
        avg((yes IN (0, votes))::INTEGER) AS unanimous
    FROM verdicts
    WHERE votes > 1
    GROUP BY truth
)

SELECT
    truth, raters, questions,
    n AS votes,
    1 - split_pairs AS agreement,
    unanimous,
    -- Where every vote is the same, chance agrees as well as the annotators do.
    1 - (n - 1) * coincidences / nullif(n_yes * (n - n_yes), 0) AS alpha,
    truth = 'simulated' AS simulated
FROM summed
JOIN cast_by USING (truth)
ORDER BY truth
