-- The last check of each local file. A file with a reason is unusable.
--   path: the file, absolute or relative to the workspace
--   checked_at: when it was decoded (UTC)
--   reason: why it cannot be used
--   modified_ns: its modification time then, in nanoseconds since 1970
SELECT path, checked_at, reason, bytes, modified_ns, sha256, duration_s, channel
FROM stored.file_checks
QUALIFY row_number() OVER (PARTITION BY path ORDER BY checked_at DESC) = 1
