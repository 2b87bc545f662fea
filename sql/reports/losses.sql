-- Why each dataset's items were skipped, lost or are pending, and the labels most affected.
--   fate: `skipped` by the crawl's rules, `lost` permanently, or `pending`
--   items: the number of items
--   hardest_hit: the three labels with the most of them
--   example: one item's title, or else its id
WITH per_label AS (
    SELECT
        dataset, fate, outcome, cause, label,
        list(item_id) AS item_ids,
        min(coalesce(title, item_id)) AS example,
        bool_or(simulated) AS simulated
    FROM arrivals
    WHERE cause IS NOT NULL
    GROUP BY ALL
)

SELECT
    dataset, fate, outcome, cause,
    list_unique(flatten(list(item_ids))) AS items,
    list(
        format('{} ({})', coalesce(label, 'no label'), len(item_ids))
        ORDER BY len(item_ids) DESC, label
    )[:3] AS hardest_hit,
    min(example) AS example,
    bool_or(simulated) AS simulated
FROM per_label
GROUP BY dataset, fate, outcome, cause
ORDER BY dataset, items DESC, fate, cause
