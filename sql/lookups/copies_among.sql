-- The pairs of copies that lie wholly among some passages.
SELECT DISTINCT passage, other
FROM stored.copies
WHERE passage IN (SELECT unnest($passages::VARCHAR[])) AND other IN (SELECT unnest($passages::VARCHAR[]))
