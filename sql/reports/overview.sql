-- The workspace in one row: its datasets, labels, usable recordings and runs.
WITH recordings AS (
    SELECT recording, max(recording_s) AS seconds
    FROM recent.clip_versions
    JOIN datasets USING (dataset, version)
    WHERE latest AND status = 'ready'
    GROUP BY recording
)

SELECT
    (SELECT count(*) FROM datasets WHERE latest) AS datasets,
    (SELECT count(DISTINCT label_key(label)) FROM (SELECT DISTINCT label FROM labels)) AS labels,
    (SELECT count(*) FROM recordings) AS recordings,
    (SELECT coalesce(sum(seconds), 0) / 3600 FROM recordings) AS hours,
    (SELECT count(*) FROM runs WHERE latest) AS runs,
    EXISTS (FROM datasets WHERE simulated)
    OR EXISTS (FROM hits WHERE source = 'sandbox') AS simulated
