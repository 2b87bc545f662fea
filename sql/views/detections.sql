-- Each segment's scores: its best label, and for WAL-Net any other that is worth keeping.
--   is_best: whether no other label scored higher on this segment
--   core_start_s, core_end_s: the part of the segment that it adds to an event
WITH scanned AS MATERIALIZED (
    -- Materialised, or DuckDB would first pair every segment with every clip of its shard.
    FROM recent.scans WHERE latest
)

SELECT
    run, dataset, clip_id, segment.start_s, segment.end_s, label, score,
    is_best, threshold, core_start_s, core_end_s, item_id, split, simulated
FROM stored_recent.detections AS segment
JOIN scanned USING (run, run_version, dataset, shard, clip_id)
