-- The clips of every version of every dataset, each resolved against its recording.
-- If a file's name does not say whether it was already cut, its length decides. The tolerances are
-- there because cutting tools overshoot by a few frames, and manifests round a video's end up.
--   status: `pending` until the audio is decoded and checked, then `ready` or `unusable`
--   reason: why it is not ready, or was shortened
--   parent_clip_id: the clip of the parent dataset that it was made from
--   local_path: the user's own file that holds it
--   recording_path: the audio file, absolute or relative to the workspace
--   recording_s: that file's length in seconds
--   recording_channel: the one channel that is used, from 0. Null is their mean
--   item_has_votes: whether anyone has voted on its item
--   recording_channels: the file's number of channels
--   recording_damage: what is wrong with a file that could still be read
WITH listed_clips AS (
    -- Computed here, so that a filter on it is pushed below the joins.
    SELECT *, item_id IN (SELECT item_id FROM stored.votes) AS item_has_votes FROM stored.clips
),

measured AS (
    SELECT
        clip.*,
        download,
        file,
        file.duration_s <= clip.end_s - clip.start_s + 0.5 AS fits_the_clip,
        coalesce(clip.is_cut, fits_the_clip, false) AS file_is_cut,
        -- A file that was already cut has no audio for the padding.
        clip.path IS NOT NULL AND NOT (file_is_cut AND clip.pad_s > 0) AS file_covers_it,
        CASE
            WHEN file.reason IS NOT NULL THEN file.reason
            WHEN clip.is_cut AND NOT fits_the_clip
                THEN format('is named as already cut, but lasts {:.1f} s', file.duration_s)
            WHEN clip.is_cut IS NULL AND NOT fits_the_clip AND file.duration_s < clip.end_s - 1.5
                THEN format('lasts {:.1f} s: neither the clip nor its whole item', file.duration_s)
        END AS file_error
    FROM listed_clips AS clip
    LEFT JOIN (
        SELECT item_id, outcome, reason, final, path, sha256, duration_s, channel FROM downloads
    ) AS download ON download.item_id = clip.item_id
    LEFT JOIN files AS file ON file.path = clip.path
),

joined AS (
    SELECT
        *,
        CASE
            WHEN download.outcome = 'ok' THEN {
                sha256: download.sha256, path: download.path, channel: download.channel,
                seconds: download.duration_s, offset_s: 0.0
            }
            WHEN file_covers_it AND file.sha256 IS NOT NULL AND file_error IS NULL THEN {
                sha256: file.sha256, path: file.path, channel: file.channel,
                seconds: file.duration_s, offset_s: if(file_is_cut, start_s, 0.0)
            }
        END AS audio
    FROM measured
),

decoded AS (
    SELECT
        joined.*,
        coalesce(recordings.recording, audio.sha256) AS whole_recording,
        recordings.channels,
        recordings.damage,
        joined.channel >= recordings.channels AS lacks_the_channel
    FROM joined
    LEFT JOIN recordings ON recordings.sha256 = audio.sha256
),

-- Padding slides inward at either end of the item, so that the window keeps its width.
-- `least` ignores NULL, so an item whose length is not yet known sets no limit.
windowed AS (
    SELECT
        *,
        coalesce(audio.offset_s + audio.seconds, duration_s) AS item_end_s,
        coalesce(end_s, item_end_s) AS listed_end_s,
        listed_end_s - start_s + 2 * pad_s AS width_s,
        if(pad_s = 0, start_s, greatest(0, least(start_s - pad_s, item_end_s - width_s))) AS from_s,
        least(if(pad_s = 0, listed_end_s, from_s + width_s), item_end_s) AS to_s,
        audio IS NOT NULL AND start_s >= item_end_s AS is_past_the_end
    FROM decoded
)

SELECT
    dataset,
    version,
    clip_id,
    item_id,
    source,
    from_s AS start_s,
    if(to_s > from_s, to_s, end_s) AS end_s,
    split,
    group_id,
    CASE
        WHEN is_past_the_end OR lacks_the_channel THEN 'unusable'
        WHEN audio IS NOT NULL THEN 'ready'
        WHEN download.final OR (file_covers_it AND file_error IS NOT NULL) THEN 'unusable'
        ELSE 'pending'
    END AS status,
    CASE
        WHEN is_past_the_end
            THEN format('starts after the recording ends, at {:.1f} s', item_end_s)
        WHEN lacks_the_channel THEN format('the recording has no channel {}', channel + 1)
        WHEN audio IS NOT NULL
            THEN if(
                windowed.end_s > item_end_s + 0.05 AND to_s - from_s < width_s - 0.05,
                format('shortened: the recording ends at {:.1f} s', item_end_s),
                'read as far as possible: the file ' || damage
            )
        WHEN download.outcome IS NOT NULL THEN download.outcome || ': ' || download.reason
        WHEN file_covers_it THEN 'the file ' || file_error
        WHEN file_is_cut THEN 'the file was already cut, so the whole item must be fetched'
    END AS reason,
    labels,
    parent_clip_id,
    url,
    if(file_covers_it, path, NULL) AS local_path,
    if(channel IS NULL, whole_recording, sha256(whole_recording || channel)) AS recording,
    audio.path AS recording_path,
    audio.seconds AS recording_s,
    audio.offset_s AS recording_offset_s,
    coalesce(channel, audio.channel) AS recording_channel,
    item_has_votes,
    channels AS recording_channels,
    damage AS recording_damage
FROM windowed
