-- The clips of each dataset's latest version, and whether their audio is there.
--   status: `pending` until the audio is decoded and checked, then `ready` or `unusable`
--   reason: why it is not ready, or was shortened
--   parent_clip_id: the clip of the parent dataset that it was made from
SELECT
    dataset, clip_id, item_id, source, start_s, end_s, split, group_id, status, reason,
    labels, parent_clip_id, url, version, simulated
FROM recent.clip_versions
JOIN datasets USING (dataset, version)
WHERE latest
