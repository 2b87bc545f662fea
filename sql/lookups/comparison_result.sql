-- One comparison, by listeners first.
FROM comparisons
WHERE comparison = $comparison
ORDER BY truth, position
