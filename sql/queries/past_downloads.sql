-- What a download has cost in this workspace, on average. Its time includes the searches.
SELECT
    avg(bytes) AS bytes,
    avg(duration_s) AS duration_s,
    (SELECT sum(seconds) FROM stages WHERE stage IN ('crawl', 'fetch')) / nullif(count(*), 0) AS seconds
FROM stored.fetches
WHERE outcome = 'ok'
