-- Each run's losses and validation mAP by epoch, the newest run first, and the epoch that was kept.
--   measures: `validation labels`, or `agreement with the query` for a crawl's labels
--   val_dataset: the dataset that it was validated on
--   others: as in epochs
SELECT
    run, epoch, train_loss, val_loss, val_map, kept, val_dataset, study,
    if(val.labelled_by_query, 'agreement with the query', 'validation labels') AS measures,
    runs.simulated
FROM epochs
JOIN runs USING (run)
LEFT JOIN datasets AS val ON val.dataset = val_dataset AND val.version = val_version
WHERE runs.latest
ORDER BY runs.created_at DESC, run, epoch
