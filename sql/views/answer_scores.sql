-- Each taught version's test: the score of every answer, from a model not trained on that answer.
--   scored_version: that version itself, the one before it, or the best one until then
--   file, correct, answer_id, recording: as in `answers`
--   score: the highest of the label's scores in the span
--   threshold, detected: the label's threshold in this test, and whether the score reaches it
--   is_learnt: whether the version itself, which was taught this answer, gets it right
SELECT
    tested.run, run_version, coalesce(earlier_version, run_version) AS scored_version,
    file, start_s, end_s, label, correct, score, threshold, score >= threshold AS detected,
    is_learnt, answer_id, recording
FROM stored.answer_scores AS tested
JOIN stored.answers USING (answer_id)
