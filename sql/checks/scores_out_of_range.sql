-- A trained run gave a score that is not between 0 and 1.
SELECT DISTINCT run || '@' || run_version AS name, dataset
FROM stored.scores
ANTI JOIN (FROM runs WHERE model = 'external') USING (run, run_version)
WHERE NOT score BETWEEN 0 AND 1
