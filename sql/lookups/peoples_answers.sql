-- Every answer that a person gave or took back, oldest first.
SELECT item_id, start_s, end_s, label_key(label) AS label_key, rater, present, turn
FROM stored.votes
WHERE NOT simulated
ORDER BY turn
