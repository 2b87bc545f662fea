-- Every vote that a person cast or withdrew, oldest first.
SELECT item_id, start_s, end_s, label_key(label) AS label_key, rater, present, turn, queue
FROM stored.votes
LEFT JOIN stored.vote_queues USING (turn)
WHERE NOT simulated
ORDER BY turn
