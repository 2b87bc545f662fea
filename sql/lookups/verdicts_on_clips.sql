-- People's blind verdicts on the validation and test clips of one version of a dataset.
SELECT clip_id, label, present
FROM recent.blind_verdicts
WHERE dataset = $dataset AND version = $version
ORDER BY ALL
