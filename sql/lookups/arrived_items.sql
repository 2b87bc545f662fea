-- The downloads that the ledger calls ready.
SELECT item_id, source, attempt, path
FROM downloads
WHERE outcome = 'ok'
