-- The last night on which one of a crawl's hits was downloaded.
SELECT max(night) AS night
FROM stored.fetches
WHERE outcome = 'ok' AND item_id IN (SELECT item_id FROM stored.hits WHERE dataset = $dataset)
