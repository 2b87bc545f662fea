-- Each run's losses and validation MAP by epoch, the newest run first, and the epoch that was kept.
WITH RECURSIVE crawled (val_dataset, val_version) AS (
    SELECT dataset, version FROM datasets WHERE made_by = 'crawl'
    UNION
    SELECT dataset, version
    FROM datasets
    JOIN crawled ON (parent, parent_version) = (val_dataset, val_version)
)

SELECT
    run, epoch, train_loss, val_loss, val_map, kept, val_dataset, study,
    if(crawled.val_dataset IS NULL, 'validation labels', 'agreement with the query') AS measures,
    simulated
FROM epochs
JOIN runs USING (run)
LEFT JOIN crawled USING (val_dataset, val_version)
WHERE latest
ORDER BY created_at DESC, run, epoch
