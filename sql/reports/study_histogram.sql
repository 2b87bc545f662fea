-- A histogram of training and test clips per label, in the dataset that a study used.
-- The weak-label paper's figure 2.
--   clips: the bin, as a range of clips per label
--   train_labels, test_labels: the labels with that many clips in this split
WITH carried AS (
    SELECT study, split, unnest(labels) AS label, simulated
    FROM stored.studies
    JOIN stored_recent.clips USING (dataset, version)
    SEMI JOIN stored.study_items USING (study, item_id)
),

sizes AS (
    SELECT study, split, label, simulated, count(*) AS clips FROM carried GROUP BY ALL
),

bins AS (
    SELECT at_least, lead(at_least) OVER (ORDER BY at_least) - 1 AS at_most
    FROM unnest([1, 10, 20, 30, 40, 50, 60, 70, 80, 100, 200, 500, 1000]) AS edges (at_least)
)

SELECT
    study,
    at_least || coalesce('–' || at_most, '+') AS clips,
    count(*) FILTER (split = 'train') AS train_labels,
    count(*) FILTER (split = 'test') AS test_labels,
    simulated
FROM sizes
ASOF JOIN bins ON sizes.clips >= at_least
WHERE split <> 'val'
GROUP BY study, at_least, at_most, simulated
ORDER BY study, at_least
