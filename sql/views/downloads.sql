-- The last attempt at each item, with its recording if it arrived.
--   reason: why it failed
--   path: the audio file, relative to the workspace
--   failed: whether a retry could still fetch it
SELECT
    item_id, source, attempt, attempted_at, night, outcome, reason, final,
    path, bytes, sha256,
    coalesce(corrected.duration_s, attempt_row.duration_s) AS duration_s,
    if(corrected.sha256 IS NULL, attempt_row.channel, corrected.channel) AS channel,
    licence,
    -- `final` alone would also hold a muted video, which a retry cannot fix.
    outcome IN ('transient', 'blocked')
    OR (outcome = 'rejected' AND (NOT final OR reason LIKE '%(gave up after %')) AS failed
FROM stored.fetches AS attempt_row
LEFT JOIN (
    SELECT DISTINCT ON (sha256) sha256, duration_s, channel FROM stored.decodings WHERE was_misread
) AS corrected USING (sha256)
-- A file's loss can be recorded while it is being fetched again. Both rows then share a number.
QUALIFY row_number() OVER (
    PARTITION BY item_id ORDER BY attempt DESC, outcome = 'ok' DESC, attempted_at DESC
) = 1
