-- Each rater's standing answer on a span of audio and a label. One that was undone is not here.
WITH newest AS (
    FROM stored.votes
    QUALIFY row_number() OVER (
        PARTITION BY item_id, start_s, end_s, label_key(label), rater, simulated ORDER BY turn DESC
    ) = 1
)

SELECT item_id, start_s, end_s, label, rater, present, simulated, voted_at
FROM newest
WHERE present IS NOT NULL
