-- Training clips whose item or group is among another split's, in the same dataset or any other.
WITH marks AS (
    SELECT dataset, split, clip_id, unnest(['item ' || item_id, 'group ' || group_id]) AS mark
    FROM stored.clips
    JOIN datasets USING (dataset, version)
    WHERE latest AND made_by NOT IN ('expand', 'corrupt')
)

SELECT
    training.dataset,
    held_out.dataset AS shared_with,
    held_out.split,
    count(DISTINCT training.clip_id) AS training_clips
FROM marks AS training
JOIN marks AS held_out USING (mark)
WHERE training.split = 'train' AND held_out.split <> 'train'
GROUP BY ALL
ORDER BY ALL
