-- The versions of a run that were taught an answer which has since been taken back.
SELECT DISTINCT run_version
FROM stored.answer_scores
SEMI JOIN stored.retractions USING (answer_id)
WHERE run = $run
