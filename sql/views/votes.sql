-- Each annotator's current vote on a span of audio and a label. One that was undone is not here.
-- `turn` numbers the human votes in order. One stored without a queue counts for the sample.
--   rater: the annotator's name
--   present: whether they said that the sound is there
--   simulated: whether the annotator is simulated
--   voted_at: when (UTC)
--   turn: the vote's sequence number
--   queue: the queue that asked
WITH newest AS (
    FROM stored.votes
    QUALIFY row_number() OVER (
        PARTITION BY item_id, start_s, end_s, label_key(label), rater, simulated ORDER BY turn DESC
    ) = 1
)

SELECT
    item_id, start_s, end_s, label, rater, present, simulated, voted_at, turn,
    if(simulated, NULL, coalesce(queue, 'sample')) AS queue
FROM newest
LEFT JOIN stored.vote_queues USING (turn)
WHERE present IS NOT NULL
