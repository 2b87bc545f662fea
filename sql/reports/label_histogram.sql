-- How many clips carry each label, the commonest first.
--   rank: the label's place by its number of clips, from 1
--   clips: the clips that carry it
--   train, val, test: those in this split
--   ready: those with usable audio
WITH carried AS (
    SELECT dataset, unnest(clip.labels) AS label, split, status, simulated FROM clips AS clip
)

SELECT
    dataset,
    row_number() OVER (PARTITION BY dataset ORDER BY count(*) DESC, label) AS rank,
    label,
    count(*) AS clips,
    count(*) FILTER (split = 'train') AS train,
    count(*) FILTER (split = 'val') AS val,
    count(*) FILTER (split = 'test') AS test,
    count(*) FILTER (status = 'ready') AS ready,
    simulated
FROM carried
GROUP BY dataset, label, simulated
ORDER BY dataset, rank
