-- The searches of each audited crawl, by how many of their hits are likelier wrong than right.
WITH found AS (
    SELECT dataset, query, label, item_id, any_value(title) AS title
    FROM hits
    GROUP BY dataset, query, label, item_id
)

SELECT
    dataset,
    query,
    count(*) AS hits,
    count(*) FILTER (suspicion > 0.5) AS suspect,
    suspect / count(*) AS share,
    avg(suspicion) AS mean_suspicion,
    arg_max(title, suspicion) AS worst_hit,
    audit.simulated
FROM audit
JOIN clips USING (dataset, clip_id)
JOIN found USING (dataset, item_id, label)
WHERE judged
GROUP BY dataset, query, audit.simulated
ORDER BY dataset, share DESC, mean_suspicion DESC, query
