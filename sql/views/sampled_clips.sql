-- A blind random sample of each label's ready clips: those whose hash is lowest.
-- It stays uniform as a dataset grows, and a new clip displaces at most one that was judged.
--   rank: its place in the sample, from 1
--   out_of: the label's ready clips
WITH labelled AS (
    SELECT dataset, unnest(labels) AS label, clip_id, item_id, start_s, end_s, simulated
    FROM clips
    WHERE status = 'ready'
)

SELECT
    dataset, label,
    row_number() OVER (
        PARTITION BY dataset, label ORDER BY md5(clip_id || label_key(label))
    ) AS rank,
    clip_id, item_id, start_s, end_s,
    count(*) OVER (PARTITION BY dataset, label) AS out_of,
    simulated
FROM labelled
QUALIFY rank <= (SELECT sample_size FROM review_rules)
