-- Every stored audio signature of the files in `$paths`.
SELECT *
FROM stored.signatures
WHERE path IN (SELECT unnest($paths::VARCHAR[]))
