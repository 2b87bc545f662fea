-- Each label's top 40 segments, all in one tier. The browse page shows `run`, `rank` and `score`.
SELECT dataset, clip_id, start_s, end_s, label, 0 AS tier, run, rank, score
FROM top_segments
JOIN datasets USING (dataset)
WHERE latest AND level = $ranking
    AND (len($runs::VARCHAR[]) = 0 OR list_contains($runs::VARCHAR[], run))
    AND (
        len($datasets::VARCHAR[]) = 0
        OR list_has_any($datasets::VARCHAR[], [dataset, if(made_by = 'select', parent, NULL)])
    )
