-- The split that imports with one seed gave to each audio digest, oldest first.
SELECT *
FROM stored.audio_splits
WHERE seed = $seed
ORDER BY turn
