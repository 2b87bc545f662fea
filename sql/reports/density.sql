-- Label density of each dataset, where event times are known: how much of a clip its sound fills.
--   labels_measured: the pairs of clip and label that were measured
--   density: the mean share of a clip in which its sound is present
--   noise: the rest, 1 - density
--   absent: the share of those pairs in which the sound is never present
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
