-- The user's answers that each run is taught with, less those that were replaced or taken back.
-- A later batch replaces an answer by overlapping half of the shorter span, with the same label.
--   file: the user's recording, where it was when the answer was given
--   correct: true for "yes, the sound is there"
--   batch: the use of `teach` or `review` that gave it, for `teach --undo`
--   origin: the file or folder that was given to `teach`, or `review`
--   answered_at: when it was stored
--   answer_id: a number that rises with time
--   recording: the hash of the user's file
--   adds_label: whether the label is the user's own, which the run's dataset lacked
--   audio: the copy of the span and its context, relative to the workspace
--   audio_start_s, audio_end_s: where that copy lies in the user's file
WITH standing AS (
    SELECT *, label_key(label) AS key
    FROM stored.answers
    ANTI JOIN stored.retractions USING (answer_id)
)

SELECT
    run, file, start_s, end_s, label, correct, batch, origin, answered_at, answer_id, recording,
    adds_label, audio, audio_start_s, audio_end_s
FROM standing AS earlier
WHERE NOT EXISTS (
    FROM standing AS later
    WHERE (later.run, later.recording, later.key) = (earlier.run, earlier.recording, earlier.key)
        AND later.answer_id > earlier.answer_id
        AND if(
            later.batch = earlier.batch,
            later.start_s = earlier.start_s AND later.end_s = earlier.end_s,
            2 * (least(later.end_s, earlier.end_s) - greatest(later.start_s, earlier.start_s))
            >= least(later.end_s - later.start_s, earlier.end_s - earlier.start_s)
        )
)
