-- The near-duplicate pairs whose two fingerprinted spans are both in `$passages`.
SELECT DISTINCT passage, other
FROM stored.copies
WHERE passage IN (SELECT unnest($passages::VARCHAR[])) AND other IN (SELECT unnest($passages::VARCHAR[]))
