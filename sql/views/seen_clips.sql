-- The scanned clips that share audio with those that the run was trained or validated on.
-- This is data leakage: the same item, group or recording, or a known near-duplicate.
--   seen_in: `train` or `val`
WITH scanned AS MATERIALIZED (
    SELECT *, ['item ' || item_id, 'group ' || group_id, 'recording ' || recording] AS ids
    FROM recent.scans
    WHERE latest
),

used AS MATERIALIZED (
    SELECT *, ['item ' || item_id, 'group ' || group_id, 'recording ' || recording] AS ids
    FROM stored_recent.run_clips
    SEMI JOIN scanned USING (run, run_version)
),

pairs AS (
    SELECT unnest([passage, other]) AS passage, unnest([other, passage]) AS copy FROM stored.copies
),

copied AS (
    SELECT DISTINCT run, split, theirs.recording, theirs.start_s AS from_s, theirs.end_s AS to_s
    FROM used
    JOIN stored.fingerprints AS ours USING (recording)
    JOIN pairs USING (passage)
    JOIN stored.fingerprints AS theirs ON theirs.passage = pairs.copy
),

shared AS (
    SELECT run, dataset, clip_id, split
    FROM (SELECT DISTINCT run, split, unnest(ids) AS id FROM used)
    JOIN (SELECT run, dataset, clip_id, unnest(ids) AS id FROM scanned) USING (run, id)
    UNION ALL
    SELECT run, dataset, clip_id, copied.split
    FROM scanned
    JOIN copied USING (run, recording)
    WHERE start_s - recording_offset_s < to_s AND end_s - recording_offset_s > from_s
)

SELECT run, dataset, clip_id, if(bool_or(split = 'train'), 'train', 'val') AS seen_in
FROM shared
GROUP BY run, dataset, clip_id
