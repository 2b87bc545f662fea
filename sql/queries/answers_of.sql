-- One run's current answers, oldest first.
FROM answers WHERE run = $run ORDER BY answer_id
