-- The fingerprinted spans that are near-duplicates of any in `$passages`.
SELECT other AS passage FROM stored.copies WHERE passage IN (SELECT unnest($passages::VARCHAR[]))
UNION
SELECT passage FROM stored.copies WHERE other IN (SELECT unnest($passages::VARCHAR[]))
