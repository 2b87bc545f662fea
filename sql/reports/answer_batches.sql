-- What has each run been taught? Its batches of answers, which `teach --undo` takes back.
--   batch: its number, for `teach --undo`
--   answered_at: when its first answer was stored
--   origin: the file or folder that was given to `teach`, or `review`
--   yes, no: how many answers of this kind it gave
--   in_use: its answers that are neither undone nor replaced
--   taken_back: its answers that were undone
SELECT
    batch, given.run, min(given.answered_at) AS answered_at, any_value(given.origin) AS origin,
    count(*) FILTER (given.correct) AS yes,
    count(*) FILTER (NOT given.correct) AS no,
    count(answers.answer_id) AS in_use,
    count(taken_back_at) AS taken_back
FROM stored.answers AS given
LEFT JOIN answers USING (answer_id, batch)
LEFT JOIN stored.retractions USING (answer_id)
GROUP BY batch, given.run
ORDER BY batch
