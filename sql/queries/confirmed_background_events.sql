-- The spans in which annotators confirmed a sound, in a dataset version's background test clips.
SELECT clip_id, label_key(label) AS sound, span.start_s, span.end_s
FROM recent.clip_versions
JOIN heard_spans AS span USING (item_id)
WHERE dataset = $dataset AND version = $version
    AND item_has_votes AND split = 'test' AND len(labels) = 0
ORDER BY ALL
