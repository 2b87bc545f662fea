-- The spans in which raters confirmed a sound, in the background test clips of a dataset version.
SELECT clip_id, label_key(label) AS sound, span.start_s, span.end_s
FROM recent.clip_versions
JOIN heard_spans AS span USING (item_id)
WHERE dataset = $dataset AND version = $version
    AND item_has_votes AND split = 'test' AND len(labels) = 0
ORDER BY ALL
