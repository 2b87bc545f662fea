-- The splits that imports with one seed have given to files' audio, oldest first.
SELECT *
FROM stored.audio_splits
WHERE seed = $seed
ORDER BY turn
