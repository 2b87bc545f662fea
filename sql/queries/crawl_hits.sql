-- A crawl's hits and their download status, round-robin over labels in order of rank.
SELECT
    label, hit.source, item_id, url, skipped,
    coalesce(download.licence, hit.licence) AS licence,
    coalesce(hit.duration_s, download.duration_s) AS duration_s,
    hit.night AS found_on,
    if(outcome = 'ok', download.night, NULL) AS fetched_on,
    coalesce(final, false) AS lost
FROM stored.hits AS hit
LEFT JOIN downloads AS download USING (item_id)
WHERE dataset = $dataset AND recipe_key = $recipe_key
ORDER BY row_number() OVER (PARTITION BY label, skipped IS NULL ORDER BY hit.night, rank), label
