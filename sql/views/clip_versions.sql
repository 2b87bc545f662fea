-- The clips of every version of every dataset, each settled against its recording.
WITH joined AS (
    SELECT
        clip.*,
        download,
        file,
        -- A file that was already cut to the clip has nothing to widen it with.
        clip.path IS NOT NULL AND NOT (clip.is_cut AND clip.pad_s > 0) AS file_covers_it,
        CASE
            WHEN download.outcome = 'ok' THEN {
                sha256: download.sha256, path: download.path, channel: download.channel,
                seconds: download.duration_s, offset_s: 0.0, is_cut: false
            }
            WHEN file_covers_it AND file.sha256 IS NOT NULL THEN {
                sha256: file.sha256, path: file.path, channel: file.channel,
                seconds: file.duration_s, offset_s: if(clip.is_cut, clip.start_s, 0.0),
                is_cut: clip.is_cut
            }
        END AS audio
    FROM stored.clips AS clip
    LEFT JOIN downloads AS download ON download.item_id = clip.item_id
    LEFT JOIN files AS file ON file.path = clip.path
),

-- Padding slides inward at either end of the item, so that the window keeps its width.
-- `least` ignores NULL, so an end that is not yet known holds nothing back.
windowed AS (
    SELECT
        *,
        coalesce(audio.offset_s + audio.seconds, duration_s) AS item_end_s,
        coalesce(end_s, item_end_s) AS listed_end_s,
        listed_end_s - start_s + 2 * pad_s AS width_s,
        if(pad_s = 0, start_s, greatest(0, least(start_s - pad_s, item_end_s - width_s))) AS from_s,
        least(if(pad_s = 0, listed_end_s, from_s + width_s), item_end_s) AS to_s,
        audio IS NOT NULL AND start_s >= item_end_s AS is_past_the_end
    FROM joined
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
        WHEN is_past_the_end THEN 'unusable'
        WHEN audio IS NOT NULL THEN 'ready'
        WHEN download.final OR (file_covers_it AND file.reason IS NOT NULL) THEN 'unusable'
        ELSE 'pending'
    END AS status,
    CASE
        WHEN is_past_the_end
            THEN format('starts after the recording ends, at {:.1f} s', item_end_s)
        WHEN audio IS NOT NULL
            THEN if(
                windowed.end_s > item_end_s + 0.05,
                format('shortened: the recording ends at {:.1f} s', item_end_s),
                NULL
            )
        WHEN download.outcome IS NOT NULL THEN download.outcome || ': ' || download.reason
        WHEN file_covers_it THEN 'the file ' || file.reason
        WHEN is_cut THEN 'the file was already cut, so the whole item must be fetched'
    END AS reason,
    labels,
    parent_clip_id,
    url,
    if(file_covers_it, path, NULL) AS local_path,
    audio.sha256 AS recording,
    audio.path AS recording_path,
    audio.seconds AS recording_s,
    audio.offset_s AS recording_offset_s,
    audio.channel AS recording_channel
FROM windowed
