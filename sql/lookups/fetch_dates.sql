-- The first and the last day on which some items' audio arrived.
SELECT min(attempted_at)::DATE AS first, max(attempted_at)::DATE AS last
FROM downloads
WHERE outcome = 'ok' AND item_id IN (SELECT unnest($items))
