-- Each clip of a latest version with each near-duplicate of it, in any dataset. A pair appears twice.
--   copy_dataset, copy_clip_id, copy_item_id, copy_split: the same of the near-duplicate
--   shift_s: how much later the same sound comes in the near-duplicate's item
--   likeness: the similarity of the two fingerprints, up to 1
WITH clips_now AS (
    SELECT
        dataset, clip_id, item_id, split, recording, recording_offset_s, simulated,
        start_s - recording_offset_s AS from_s,
        end_s - recording_offset_s AS to_s
    FROM recent.clip_versions
    JOIN datasets USING (dataset, version)
    WHERE latest AND status = 'ready'
),

passages AS (
    SELECT passage, recording, start_s AS from_s, end_s AS to_s FROM stored.fingerprints
),

both_ways AS (
    SELECT passage, other, shift_s, likeness FROM stored.copies
    UNION
    SELECT other, passage, -shift_s, likeness FROM stored.copies
),

spans AS (
    SELECT
        one.recording, one.from_s, one.to_s,
        two.recording AS copy_recording, two.from_s AS copy_from_s, two.to_s AS copy_to_s,
        shift_s, likeness
    FROM both_ways AS pair
    JOIN passages AS one ON one.passage = pair.passage
    JOIN passages AS two ON two.passage = pair.other
    UNION
    -- Files with the same bytes need no fingerprint.
    SELECT recording, from_s, to_s, recording, from_s, to_s, 0, 1 FROM clips_now
)

SELECT
    clip.dataset, clip.clip_id, clip.item_id, clip.split,
    duplicate.dataset AS copy_dataset,
    duplicate.clip_id AS copy_clip_id,
    duplicate.item_id AS copy_item_id,
    duplicate.split AS copy_split,
    round(shift_s + duplicate.recording_offset_s - clip.recording_offset_s, 2) AS shift_s,
    likeness,
    clip.simulated OR duplicate.simulated AS simulated
FROM spans
JOIN clips_now AS clip USING (recording, from_s, to_s)
JOIN clips_now AS duplicate
    ON duplicate.recording = copy_recording
    AND duplicate.from_s = copy_from_s AND duplicate.to_s = copy_to_s
WHERE clip.item_id <> duplicate.item_id
