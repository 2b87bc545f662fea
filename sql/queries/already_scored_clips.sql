-- The clips of a dataset that a run has scored with the same `$key`, storing scores down to `$floor`.
SELECT DISTINCT clip_id, recording, start_s, end_s
FROM scans
WHERE run = $run AND run_version = $run_version AND dataset = $dataset
    AND key = $key AND floor <= $floor
