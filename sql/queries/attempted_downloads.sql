-- The last download attempt at each item of each latest dataset. Derived datasets come last.
SELECT DISTINCT
    dataset, version, item_id, download.attempt, download.outcome, download.path, final,
    failed,
    parent IS NOT NULL AS is_derived
FROM stored_recent.clips AS clip
JOIN datasets USING (dataset, version)
JOIN downloads AS download USING (item_id)
WHERE latest AND clip.url IS NOT NULL
ORDER BY is_derived, dataset
