-- The rows of one comparison, those against annotators' labels first.
FROM comparisons
WHERE comparison = $comparison
ORDER BY truth, position
