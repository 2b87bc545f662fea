-- Each test clip's score for each label, whether it has that label, and the annotators' vote.
--   positive: whether the clip has this label
--   heard: the annotators' majority vote. Null if they have not judged the clip
SELECT
    run, dataset, clip_id, label, score, positive,
    CASE WHEN sounds IS NOT NULL THEN list_contains(sounds, label_key(label)) END AS heard,
    simulated
FROM stored_recent.scores
JOIN evaluations USING (run, run_version, dataset, version)
LEFT JOIN (
    SELECT dataset, version, clip_id, [label_key(each) FOR each IN heard] AS sounds
    FROM recent.judged_clips
) USING (dataset, version, clip_id)
WHERE latest
