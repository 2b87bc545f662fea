-- The segments of one version of a dataset that reach a threshold, by one version of a run.
WITH scanned AS MATERIALIZED (
    FROM recent.scans
    WHERE run = $run AND run_version = $run_version AND dataset = $dataset AND version = $version
        AND split = coalesce($split, split)
)

SELECT clip_id, segment.start_s, segment.end_s, core_start_s, core_end_s, label, score, threshold
FROM stored_recent.detections AS segment
JOIN scanned USING (run, run_version, dataset, shard, clip_id)
WHERE score >= least($threshold, threshold)
