-- Each group's most recent split, among a dataset's versions with one of `$recipes`.
SELECT group_id, arg_max(split, (version, clip_id)) AS split
FROM stored.clips
JOIN stored.datasets USING (dataset, version)
WHERE dataset = $dataset AND recipe IN (SELECT unnest($recipes::VARCHAR[]))
GROUP BY group_id
