-- The splits that imports with one seed have given to files' audio.
SELECT DISTINCT digest, split
FROM stored.audio_splits
WHERE seed = $seed
