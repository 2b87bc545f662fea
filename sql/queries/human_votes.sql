-- Every vote that a person cast or withdrew, oldest first.
SELECT item_id, start_s, end_s, label_key(label) AS label_key, rater, present, turn
FROM stored.votes
WHERE NOT simulated
ORDER BY turn
