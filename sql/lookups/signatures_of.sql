-- Every signature that was stored for some files.
SELECT *
FROM stored.signatures
WHERE path IN (SELECT unnest($paths::VARCHAR[]))
