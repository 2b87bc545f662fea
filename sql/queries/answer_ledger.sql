-- Every answer that was ever given, even if it has been replaced or taken back.
SELECT
    answer_id, batch, run, audio,
    answer_id IN (SELECT answer_id FROM stored.retractions) AS is_taken_back
FROM stored.answers
