-- Each version of each run on each test set: how its metrics moved from night to night.
--   train_clips: the number of training clips
WITH trained AS (
    SELECT run, run_version, count(*) AS train_clips
    FROM stored.run_clips
    WHERE split = 'train'
    GROUP BY ALL
),

-- A version that was scored on several versions of a test set counts once, on the newest.
scored AS (
    SELECT * FROM evaluations
    QUALIFY version = max(version) OVER (PARTITION BY run, run_version, dataset)
)

SELECT
    run,
    run_version,
    created_at AS trained_at,
    train_clips,
    scored.dataset,
    scored.version,
    scored.n_clips,
    max(value) FILTER (metric = 'map') AS map,
    max(value) FILTER (metric = 'mauc') AS mauc,
    study,
    measures,
    scored.simulated
FROM scored
JOIN stored.metrics USING (run, run_version, dataset, version)
JOIN runs USING (run, run_version)
LEFT JOIN trained USING (run, run_version)
GROUP BY ALL
ORDER BY run, measures DESC, scored.dataset, run_version
