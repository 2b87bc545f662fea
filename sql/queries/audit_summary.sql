-- The audit of one dataset version: its noise rate, and which labels it could not assess.
SELECT
    wrong_share,
    simulated,
    count(*) FILTER (judged) AS judged,
    list(DISTINCT label ORDER BY label) FILTER (NOT judged) AS unjudged,
    (
        SELECT count(*) FROM recent.clip_versions
        WHERE dataset = $dataset AND version = $version AND split = 'train' AND status <> 'ready'
    ) AS not_ready
FROM stored.audits
JOIN stored_recent.findings USING (dataset, version)
JOIN datasets USING (dataset, version)
WHERE dataset = $dataset AND version = $version
GROUP BY wrong_share, simulated
