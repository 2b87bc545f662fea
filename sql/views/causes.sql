-- Each failed download attempt, with a cause: its reason without ids, links and numbers.
--   reason: the failure's own message
WITH failed AS (
    SELECT
        *,
        -- The one number that tells causes apart, so it is put back below.
        regexp_extract(reason, 'HTTP Error \d{3}') AS http_status
    FROM fetches
    WHERE outcome != 'ok'
)

SELECT
    item_id, source, attempt, attempted_at, night, outcome,
    -- A short id could also be part of a word.
    (if(length(item_id) >= 6, replace(reason, item_id, '…'), reason))
        .regexp_replace(' \(gave up after \d+ days?\)$', '')
        .regexp_replace('(copyright claim by|contains content from) .*', '\1 …')
        .regexp_replace('\w+://\S+|[\w./-]*\d(?:[\w./-]*\w)?', '…', 'g')
        .replace('HTTP Error …', http_status) AS cause,
    reason
FROM failed
