-- The workspace in one row: its datasets, labels, usable recordings and runs.
--   datasets, runs: how many there are
--   labels: how many there are, outside the datasets that were mixed in as background
--   recordings, hours: the usable recordings, and their hours
WITH recordings AS (
    SELECT recording, max(recording_s) AS seconds
    FROM recent.clip_versions
    JOIN datasets USING (dataset, version)
    WHERE latest AND status = 'ready'
    GROUP BY recording
),

sounds AS (
    SELECT DISTINCT label FROM labels WHERE dataset NOT IN (SELECT background FROM stored.mixed_in)
)

SELECT
    (SELECT count(*) FROM datasets WHERE latest) AS datasets,
    (SELECT count(DISTINCT label_key(label)) FROM sounds) AS labels,
    (SELECT count(*) FROM recordings) AS recordings,
    (SELECT coalesce(sum(seconds), 0) / 3600 FROM recordings) AS hours,
    (SELECT count(*) FROM runs WHERE latest) AS runs,
    EXISTS (FROM datasets WHERE simulated)
    OR EXISTS (FROM hits WHERE source = 'sandbox') AS simulated
