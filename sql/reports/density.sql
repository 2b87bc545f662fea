-- Label density of each dataset, where event times are known: how much of a clip its sound fills.
SELECT
    dataset,
    split,
    count(*) AS labels_measured,
    avg(density) AS density,
    avg(noise) AS noise,
    avg((density = 0)::INTEGER) AS absent,
    simulated
FROM label_density
GROUP BY dataset, split, simulated
ORDER BY dataset, list_position(['train', 'val', 'test'], split)
