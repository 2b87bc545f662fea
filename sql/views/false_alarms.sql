-- Each event that a run heard in a background test clip, for every version.
-- `confirmed` says that people heard the sound in that clip, so that the alarm was not false.
SELECT alarm.*, coalesce(said.present, false) AS confirmed, simulated, latest
FROM stored.alarms AS alarm
JOIN evaluations USING (run, run_version, dataset, version)
LEFT JOIN clip_verdicts AS said
    ON said.dataset = alarm.dataset AND said.version = alarm.version
    AND said.clip_id = alarm.clip_id AND label_key(said.label) = label_key(alarm.label)
