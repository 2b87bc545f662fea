-- The passages that are copies of any of some others.
SELECT other AS passage FROM stored.copies WHERE passage IN (SELECT unnest($passages::VARCHAR[]))
UNION
SELECT passage FROM stored.copies WHERE other IN (SELECT unnest($passages::VARCHAR[]))
