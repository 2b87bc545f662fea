-- The rows of one comparison, those against raters' labels first.
FROM comparisons
WHERE comparison = $comparison
ORDER BY truth, position
