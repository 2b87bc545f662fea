-- The items that some version of a dataset, or some hit, refers to.
SELECT item_id FROM stored.clips
UNION
SELECT item_id FROM stored.hits
