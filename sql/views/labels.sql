-- One row for each label of each clip. A background clip has none.
SELECT dataset, clip_id, unnest(clip.labels) AS label
FROM stored_recent.clips AS clip
JOIN datasets USING (dataset, version)
WHERE latest
