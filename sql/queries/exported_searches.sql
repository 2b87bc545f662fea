-- The queries by which some datasets had found some items, up to a time.
-- Items that were mixed in as background were found by a crawl that is no ancestor.
SELECT
    if(list_contains($datasets, dataset), label, NULL) AS label, query, source,
    count(DISTINCT item_id) AS items,
    min(found_at)::DATE AS "first found",
    max(found_at)::DATE AS "last found"
FROM stored.hits
WHERE found_at <= $until AND skipped IS NULL AND item_id IN (SELECT unnest($items))
    AND (list_contains($datasets, dataset) OR item_id IN (SELECT unnest($mixed_in::VARCHAR[])))
GROUP BY ALL
ORDER BY ALL
