-- The items whose last download attempt succeeded.
SELECT item_id, source, attempt, path
FROM downloads
WHERE outcome = 'ok'
