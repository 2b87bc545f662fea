-- The last check of each local file. A file with a reason is unusable.
SELECT path, checked_at, reason, bytes, modified_ns, sha256, duration_s, channel
FROM stored.file_checks
QUALIFY row_number() OVER (PARTITION BY path ORDER BY checked_at DESC) = 1
