-- How many of each query's hits have been judged, and how many of those hold their label's sound.
-- Annotators decide where they have. Otherwise it is the probability from the label-noise audit.
WITH heard AS (
    SELECT item_id, label_key(label) AS sound, bool_or(present)::DOUBLE AS is_right
    FROM verdicts
    JOIN downloads USING (item_id)
    WHERE truth = 'human' AND present IS NOT NULL
    GROUP BY item_id, sound, duration_s
    -- A no on a part of a video says little of the whole.
    HAVING bool_or(present) OR sum(end_s - start_s) >= duration_s / 2
),

audited AS (
    SELECT clip_id AS item_id, label_key(label) AS sound, avg(1 - suspicion) AS is_right
    FROM audit
    WHERE judged
    GROUP BY ALL
),

found AS (
    SELECT DISTINCT source, query, item_id, label_key(label) AS sound
    FROM stored.hits
    WHERE dataset = $dataset
)

SELECT
    source, query,
    count(*) AS judged,
    sum(coalesce(heard.is_right, audited.is_right)) AS correct
FROM found
LEFT JOIN heard USING (item_id, sound)
LEFT JOIN audited USING (item_id, sound)
WHERE coalesce(heard.is_right, audited.is_right) IS NOT NULL
GROUP BY source, query
