-- The fingerprints of the spans in `$passages`.
SELECT passage, recording, start_s, end_s, levels
FROM stored.fingerprints
WHERE passage IN (SELECT unnest($passages::VARCHAR[]))
