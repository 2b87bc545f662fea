-- For each label of a cleaned dataset, how many of its parent's clips were kept, narrowed or dropped.
--   kept: clips kept whole
--   narrowed: clips trimmed to their sound
--   wrong: clips dropped as label errors
--   copies: clips dropped as duplicates
--   in_background: background clips from which this sound was cut
--   by_votes: clips that annotators' votes decided
SELECT
    dataset,
    parent,
    label,
    count(DISTINCT clip_id) FILTER (action = 'keep') AS kept,
    count(DISTINCT clip_id) FILTER (action = 'narrow') AS narrowed,
    count(*) FILTER (action = 'drop' AND decided_by <> 'fingerprint') AS wrong,
    count(*) FILTER (action = 'drop' AND decided_by = 'fingerprint') AS copies,
    count(DISTINCT clip_id) FILTER (action = 'cut') AS in_background,
    count(DISTINCT clip_id) FILTER (decided_by = 'votes') AS by_votes,
    simulated
FROM decisions
GROUP BY dataset, parent, label, simulated
ORDER BY dataset, wrong DESC, label
