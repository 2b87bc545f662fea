-- mAP and mean ROC-AUC of each condition of a study, with 95 % confidence intervals over seeds.
-- Changes from the baseline are paired by seed.
-- The weak-label paper's tables I, III and VII, and its figure 3.
--   kind: which study it is
--   model: the network, such as `walnet` or `piczak`
--   pad_s: the seconds by which each side of a training clip was widened
--   rate, moved_percent: the corruption rate, and the percentage of labels moved, which is half of it
--   density: the training clips' mean label density
--   map_change, mauc_change: the mean difference from the baseline, seed by seed
--   map_change_percent: the same, as a percentage of the baseline
--   map_ci, mauc_ci, map_change_ci, mauc_change_ci: half the width of its 95 % confidence interval
--   published_map, published_mauc: the paper's figure, if the clips are AudioSet's
--   seeds: the number of runs
--   test_clips: the number of test clips
WITH published (kind, condition, published_map, published_mauc) AS (
    VALUES
        ('density', 'pad0', 0.196, 0.925),
        ('density', 'pad10', 0.172, 0.904),
        ('density', 'pad25', 0.165, 0.908),
        ('corruption', 'r0', 0.196, 0.925),
        ('corruption', 'r40', 0.129, NULL),
        ('corruption', 'r50', 0.121, NULL),
        ('wild', 'curated', 0.419, 0.913),
        ('wild', 'wild', 0.127, 0.70)
),

densities AS (
    SELECT study, condition, avg(density) AS density
    FROM runs
    JOIN run_clips USING (run)
    JOIN label_density USING (dataset, clip_id, split)
    WHERE latest AND study IS NOT NULL AND split = 'train'
    GROUP BY ALL
)

SELECT
    map.study,
    map.kind,
    map.condition,
    if(map.kind = 'density', map.level, NULL) AS pad_s,
    if(map.kind = 'corruption', map.level, NULL) AS rate,
    rate / 2 AS moved_percent,
    density,
    map.mean AS map,
    map.mean_ci AS map_ci,
    map.change AS map_change,
    map.change_ci AS map_change_ci,
    map.change_percent AS map_change_percent,
    mauc.mean AS mauc,
    mauc.mean_ci AS mauc_ci,
    mauc.change AS mauc_change,
    mauc.change_ci AS mauc_change_ci,
    published_map::DOUBLE AS published_map,
    published_mauc::DOUBLE AS published_mauc,
    map.seeds,
    map.n_clips AS test_clips,
    map.simulated,
    map.model,
    map.dataset
FROM study_effects AS map
LEFT JOIN study_effects AS mauc
    ON mauc.study = map.study AND mauc.condition = map.condition AND mauc.metric = 'mauc'
LEFT JOIN densities ON densities.study = map.study AND densities.condition = map.condition
LEFT JOIN published
    ON map.is_audioset AND published.kind = map.kind AND published.condition = map.condition
WHERE map.metric = 'map'
ORDER BY map.study, map.place
