-- Label noise by search query: how many results have a probability of a label error above 0.5.
--   query: the text that was searched for
--   hits: its audited results
--   suspect, share: how many are probably wrong, and their share
--   mean_suspicion: the mean probability of a label error
--   worst_hit: the title of the most suspect result
WITH found AS (
    SELECT audited.dataset, query, label, item_id, any_value(title) AS title
    FROM datasets AS audited
    -- Mixing in background leaves a crawl's own clips as they were.
    JOIN hits ON hits.dataset = if(made_by = 'mix', parent, audited.dataset)
    WHERE latest
    GROUP BY audited.dataset, query, label, item_id
),

-- Materialised, or DuckDB would first pair every judged clip with every hit of its label.
judged AS MATERIALIZED (
    SELECT audit.*, item_id FROM audit JOIN clips USING (dataset, clip_id) WHERE judged
)

SELECT
    dataset,
    query,
    count(*) AS hits,
    count(*) FILTER (suspicion > 0.5) AS suspect,
    suspect / count(*) AS share,
    avg(suspicion) AS mean_suspicion,
    arg_max(title, suspicion) AS worst_hit,
    simulated
FROM judged
JOIN found USING (dataset, item_id, label)
GROUP BY dataset, query, simulated
ORDER BY dataset, share DESC, mean_suspicion DESC, query
