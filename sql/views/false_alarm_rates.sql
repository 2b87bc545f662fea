-- False alarms per hour of background test clips, for every version. A null label is all of them.
-- Once annotators have settled any of them, the ground truth `human` leaves out confirmed events.
--   alarms: events detected in background test clips
--   hours: the hours of those clips
--   per_hour: false alarms an hour
--   n_clips: the number of those clips
WITH exposure AS (
    SELECT
        run, run_version, dataset, version, count(*) AS n_clips, sum(seconds) / 3600 AS hours,
        unnest(if(count(verdict.clip_id) > 0, ['label', 'human'], ['label'])) AS truth
    FROM stored.background
    LEFT JOIN (SELECT DISTINCT dataset, version, clip_id FROM clip_verdicts) AS verdict
        USING (dataset, version, clip_id)
    GROUP BY run, run_version, dataset, version
),

run_labels AS (
    SELECT run, run_version, dataset, version, label FROM stored.metrics WHERE metric = 'ap'
    UNION ALL
    SELECT run, run_version, dataset, version, unnest(untested_labels) FROM stored.evaluations
),

alarm_counts AS (
    SELECT
        run, run_version, dataset, version, label,
        count(*) AS alarms, count(*) FILTER (confirmed) AS confirmed
    FROM false_alarms
    GROUP BY ALL
)

SELECT
    run, run_version, dataset, version, truth, label,
    coalesce(sum(alarms - if(truth = 'human', confirmed, 0)), 0)::BIGINT AS alarms,
    hours,
    coalesce(sum(alarms - if(truth = 'human', confirmed, 0)), 0) / hours AS per_hour,
    n_clips
FROM exposure
JOIN run_labels USING (run, run_version, dataset, version)
LEFT JOIN alarm_counts USING (run, run_version, dataset, version, label)
GROUP BY run, run_version, dataset, version, truth, hours, n_clips, ROLLUP (label)
