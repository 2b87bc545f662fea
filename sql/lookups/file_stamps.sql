-- How each local file looked when it was last checked.
SELECT path, bytes, modified_ns
FROM files
