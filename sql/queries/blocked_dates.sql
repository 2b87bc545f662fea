-- On how many dates before this one a source has blocked us since it last served an item.
SELECT count(DISTINCT night) AS dates
FROM stored.fetches
WHERE source = $source AND outcome = 'blocked' AND night < $night AND attempted_at > ALL (
    SELECT attempted_at FROM stored.fetches WHERE source = $source AND outcome = 'ok'
)
