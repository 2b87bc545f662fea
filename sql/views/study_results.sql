-- The metrics of every run of a study, for the conditions whose seeds have all finished.
--   kind: which study it is
--   model: the model that the study trains
--   place: the condition's position. The first is the baseline
--   level: the condition's padding or corruption rate
--   metric: `ap` or `auc` for a label, `map` or `mauc` with a null label
--   is_audioset: whether the clips are AudioSet's
--   value: the metric's value
--   t_95: Student's t for this many seeds
WITH kept AS (
    SELECT
        study, kind, dataset, condition, list_position(conditions, condition) AS place, level,
        seed, metric, label, value, n_clips, t_95, is_audioset, simulated, model
    FROM stored.study_metrics
    JOIN stored.studies USING (study, pins)
    JOIN (SELECT run, run_version, model FROM runs) USING (run, run_version)
    WHERE label IS NOT NULL AND seed IN seeds AND condition IN conditions
    QUALIFY count(DISTINCT seed) OVER (PARTITION BY study, condition) = len(seeds)
),

-- A crawl may lack a label. Means are comparable only over the labels that every run knows.
per_label AS (
    SELECT *
    FROM kept
    QUALIFY
        count(*) OVER (PARTITION BY study, metric, label)
        = count(DISTINCT (condition, seed)) OVER (PARTITION BY study)
)

FROM per_label
UNION ALL BY NAME
SELECT * EXCLUDE (label, value) REPLACE ('m' || metric AS metric), avg(value) AS value
FROM per_label
GROUP BY ALL
