-- The keys of the files whose events are stored, and have not been replaced.
SELECT DISTINCT key FROM monitored_spans
