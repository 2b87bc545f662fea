-- The user's answers that each run is taught with. One that was replaced or taken back is not here.
-- A later batch replaces an answer by overlapping half of the shorter span, with the same label.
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
