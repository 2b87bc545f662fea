-- Each dataset's latest version: clip counts, fetch outcomes, and its parent's latest version.
WITH items AS (
    SELECT
        dataset, item_id,
        count(*) AS clips,
        count_if(status = 'ready') AS ready,
        count_if(status = 'pending') AS pending,
        count_if(status = 'unusable') AS unusable,
        bool_or(status = 'ready' AND split = 'train') AS can_train,
        bool_or(status = 'ready' AND split = 'val') AS can_validate,
        bool_or(status = 'ready' AND split = 'test') AS can_test,
        bool_or(url IS NOT NULL) AS has_url
    FROM clips
    GROUP BY dataset, item_id
),

totals AS (
    SELECT
        dataset,
        sum(clips)::BIGINT AS clips,
        sum(ready)::BIGINT AS ready,
        sum(pending)::BIGINT AS pending,
        sum(unusable)::BIGINT AS unusable,
        sum(if(outcome IS NULL, pending, 0))::BIGINT AS untried,
        count(*) FILTER (outcome = 'ok') AS ok,
        count(*) FILTER (outcome = 'gone') AS gone,
        count(*) FILTER (outcome = 'restricted') AS restricted,
        count(*) FILTER (outcome = 'transient') AS transient,
        count(*) FILTER (outcome = 'blocked') AS blocked,
        count(*) FILTER (outcome = 'rejected') AS rejected,
        bool_or(can_train) AND bool_or(can_validate) AS can_train,
        bool_or(can_test) AS can_test,
        bool_or(failed AND has_url) AS has_failures,
        arg_max(reason, attempted_at) FILTER (outcome IN ('transient', 'blocked')) AS fetch_error
    FROM items
    LEFT JOIN downloads USING (item_id)
    GROUP BY dataset
)

SELECT
    this.dataset, this.version, this.made_by, this.recipe, this.parent, this.parent_version,
    totals.* EXCLUDE (dataset),
    newest.version AS parent_latest,
    this.dataset IN (
        SELECT parent FROM datasets WHERE parent IS NOT NULL
        UNION SELECT dataset FROM runs WHERE dataset IS NOT NULL
        UNION SELECT val_dataset FROM runs WHERE val_dataset IS NOT NULL
        UNION SELECT dataset FROM stored.evaluations
        UNION SELECT background FROM stored.mixed_in
    ) AS is_used
FROM datasets AS this
JOIN totals USING (dataset)
LEFT JOIN datasets AS newest ON newest.dataset = this.parent AND newest.latest
WHERE this.latest
ORDER BY this.dataset
