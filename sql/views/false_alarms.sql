-- Each event that a run detected in a background test clip, for every version.
-- `confirmed` says that annotators voted for the sound at that time, so the alarm was not false.
--   confirmed: whether annotators confirmed the sound there
WITH heard AS (
    SELECT dataset, version, clip_id, label_key(label) AS sound, span.start_s, span.end_s
    FROM clip_versions
    JOIN heard_spans AS span USING (item_id)
    WHERE item_has_votes AND split = 'test' AND len(labels) = 0
)

SELECT
    alarm.*,
    EXISTS (
        FROM heard
        WHERE heard.dataset = alarm.dataset AND heard.version = alarm.version
            AND heard.clip_id = alarm.clip_id AND sound = label_key(alarm.label)
            AND heard.start_s < alarm.end_s AND heard.end_s > alarm.start_s
    ) AS confirmed,
    simulated, latest
FROM stored.alarms AS alarm
JOIN evaluations USING (run, run_version, dataset, version)
