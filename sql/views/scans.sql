-- Each clip whose segments a run has scored, for every version of the run and of the dataset.
--   floor: every score from this up was stored
--   shard: the batch of clips that it was scored in
--   key: the hash of the run and its thresholds
--   scanned_at: when it was scored (UTC)
WITH newest AS (
    SELECT *
    FROM stored.scans
    JOIN stored.scan_shards USING (run, run_version, dataset, shard)
    -- A clip is scored again only to keep lower scores, or when the stage itself has changed.
    QUALIFY row_number() OVER (
        PARTITION BY run, run_version, dataset, clip_id, recording, start_s, end_s
        ORDER BY scanned_at DESC, floor, shard
    ) = 1
)

SELECT
    newest.run, newest.run_version, clip.dataset, clip.version, clip.clip_id, clip.item_id,
    clip.split, clip.start_s, clip.end_s, clip.recording, newest.floor, newest.shard, newest.key,
    newest.scanned_at,
    runs.simulated OR datasets.simulated AS simulated,
    runs.latest AND datasets.latest AS latest,
    clip.group_id, clip.recording_offset_s
FROM newest
-- Scores depend only on the audio, so they hold in every version where the clip has that audio.
JOIN clip_versions AS clip USING (dataset, clip_id, recording, start_s, end_s)
JOIN runs ON runs.run = newest.run AND runs.run_version = newest.run_version
JOIN datasets ON datasets.dataset = clip.dataset AND datasets.version = clip.version
