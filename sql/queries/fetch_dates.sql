-- The first and the last day on which any of `$items` was downloaded.
SELECT min(attempted_at)::DATE AS first, max(attempted_at)::DATE AS last
FROM downloads
WHERE outcome = 'ok' AND item_id IN (SELECT unnest($items))
