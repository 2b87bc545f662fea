-- The spans in which annotators confirmed a sound. A yes on more than 30 s does not locate it.
SELECT item_id, start_s, end_s, label
FROM verdicts
WHERE truth = 'human' AND present AND end_s - start_s <= 30.1
