-- The blind sample. Its ranks are random, so the first few of each label are a fair sample too.
SELECT dataset, clip_id, start_s, end_s, label, rank AS tier
FROM sampled_clips
JOIN datasets USING (dataset)
WHERE latest
    AND if(
        len($datasets::VARCHAR[]) = 0,
        made_by = 'crawl',
        list_contains($datasets::VARCHAR[], dataset)
    )
