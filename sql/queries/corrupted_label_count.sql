-- How many of a version's training labels `corrupt` replaced, and how many there are in all.
SELECT
    (
        SELECT count(*)
        FROM stored_recent.label_moves
        WHERE dataset = $dataset AND version = $version AND change = 'removed'
    ) AS moved,
    sum(len(labels))::BIGINT AS total
FROM stored_recent.clips
WHERE dataset = $dataset AND version = $version AND split = 'train'
