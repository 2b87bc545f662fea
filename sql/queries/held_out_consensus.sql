-- Human blind majority votes on the validation and test clips of one dataset version.
SELECT clip_id, label, present
FROM recent.blind_verdicts
WHERE dataset = $dataset AND version = $version
ORDER BY ALL
