-- For each of a crawl's queries: whether it was searched tonight, and when it has run out.
SELECT
    label, query, coalesce(source, $first_source) AS source,
    bool_or(night = $night) AS searched_tonight,
    count(DISTINCT night) FILTER (exhausted) AS times_exhausted,
    max(night) FILTER (exhausted) AS last_exhausted
FROM stored.searches
WHERE dataset = $dataset AND recipe_key = $recipe_key
GROUP BY ALL
ORDER BY searched_tonight DESC, last_exhausted DESC NULLS LAST, label
