-- Data leakage: training clips whose item, group or audio is also in another split, of any dataset.
--   shared_with, split: the dataset and split that also have them
--   training_clips: the number of those training clips
--   copies: those found by their audio fingerprint
WITH originals AS (
    -- The others hold just their sources' clips in the same splits, and would repeat their rows.
    SELECT dataset, version
    FROM datasets
    WHERE latest AND made_by NOT IN ('expand', 'corrupt', 'mix')
),

identities AS (
    SELECT dataset, split, clip_id, unnest(['item ' || item_id, 'group ' || group_id]) AS mark
    FROM stored_recent.clips
    JOIN originals USING (dataset, version)
),

shared AS (
    SELECT
        training.dataset, training.clip_id, held_out.dataset AS shared_with, held_out.split,
        false AS is_copy
    FROM identities AS training
    JOIN identities AS held_out USING (mark)
    WHERE training.split = 'train' AND held_out.split <> 'train'
    UNION ALL
    SELECT dataset, clip_id, copy_dataset, copy_split, true
    FROM copies
    SEMI JOIN originals USING (dataset)
    WHERE split = 'train' AND copy_split <> 'train' AND copy_dataset IN (SELECT dataset FROM originals)
)

SELECT
    dataset,
    shared_with,
    split,
    count(DISTINCT clip_id) AS training_clips,
    count(DISTINCT clip_id) FILTER (is_copy) AS copies
FROM shared
GROUP BY ALL
ORDER BY ALL
