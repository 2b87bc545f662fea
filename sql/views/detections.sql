-- Each segment's scores: its three best labels, and any other that reaches 0.1 or its threshold.
SELECT
    run, dataset, clip_id, segment.start_s, segment.end_s, label, score,
    is_best, threshold, core_start_s, core_end_s, item_id, split, simulated
FROM stored.detections AS segment
JOIN scans USING (run, run_version, dataset, shard, clip_id)
WHERE latest
