-- The majority vote on each span and label. `present` is null while votes are too few, or tied.
-- Human and simulated annotators are counted separately.
--   truth: `human`, or `simulated` for simulated annotators
--   votes, yes: the number of votes, and of those that said yes
--   present: the majority's answer
--   queues: the queues that asked
--   first_turn, last_turn: the numbers of its first and last votes
SELECT
    item_id, start_s, end_s,
    min(label) AS label,
    if(simulated, 'simulated', 'human') AS truth,
    count(*) AS votes,
    count(*) FILTER (present) AS yes,
    CASE
        WHEN count(*) >= if(simulated, 3, votes_needed) AND 2 * yes <> count(*)
            THEN 2 * yes > count(*)
    END AS present,
    list(DISTINCT queue ORDER BY queue) FILTER (NOT simulated) AS queues,
    min(turn) AS first_turn,
    max(turn) AS last_turn
FROM votes
CROSS JOIN review_rules
GROUP BY item_id, start_s, end_s, label_key(votes.label), simulated, votes_needed
