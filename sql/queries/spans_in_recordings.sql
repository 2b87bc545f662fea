-- The fingerprinted spans in `$recordings`.
SELECT passage
FROM stored.fingerprints
WHERE recording IN (SELECT unnest($recordings::VARCHAR[]))
