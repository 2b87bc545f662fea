-- The passages that have been fingerprinted in some recordings.
SELECT passage
FROM stored.fingerprints
WHERE recording IN (SELECT unnest($recordings::VARCHAR[]))
