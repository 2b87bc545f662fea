-- The item that was downloaded to a path.
SELECT item_id, source, attempt
FROM downloads
WHERE path = $path
