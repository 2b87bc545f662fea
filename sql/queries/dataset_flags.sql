-- Whether any of some versions, each given as NAME@VERSION, is simulated or labelled by query.
SELECT bool_or(simulated) AS simulated, bool_or(labelled_by_query) AS labelled_by_query
FROM datasets
WHERE list_contains($datasets, dataset || '@' || version)
