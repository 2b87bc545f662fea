-- Each dataset's latest version: its clips, its items' fetch outcomes, and its parent's progress.
WITH counted AS (
    SELECT
        dataset,
        count(*) AS clips,
        count(*) FILTER (status = 'ready') AS ready,
        count(*) FILTER (status = 'pending') AS pending,
        count(*) FILTER (status = 'unusable') AS unusable,
        count(*) FILTER (status = 'pending' AND outcome IS NULL) AS untried,
        count(DISTINCT item_id) FILTER (outcome = 'ok') AS ok,
        count(DISTINCT item_id) FILTER (outcome = 'gone') AS gone,
        count(DISTINCT item_id) FILTER (outcome = 'restricted') AS restricted,
        count(DISTINCT item_id) FILTER (outcome = 'transient') AS transient,
        count(DISTINCT item_id) FILTER (outcome = 'blocked') AS blocked,
        count(DISTINCT item_id) FILTER (outcome = 'rejected') AS rejected,
        coalesce(list(DISTINCT split) FILTER (status = 'ready'), []) AS ready_splits,
        arg_max(download.reason, attempted_at)
            FILTER (outcome IN ('transient', 'blocked')) AS fetch_error
    FROM clips
    LEFT JOIN downloads AS download USING (item_id)
    GROUP BY dataset
)

SELECT
    this.dataset, this.version, this.made_by, this.recipe, this.parent, this.parent_version,
    counted.* EXCLUDE (dataset),
    newest.version AS parent_latest,
    this.dataset IN (
        SELECT parent FROM datasets WHERE parent IS NOT NULL
        UNION SELECT dataset FROM runs WHERE dataset IS NOT NULL
        UNION SELECT val_dataset FROM runs WHERE val_dataset IS NOT NULL
        UNION SELECT dataset FROM stored.evaluations
    ) AS is_used
FROM datasets AS this
JOIN counted USING (dataset)
LEFT JOIN datasets AS newest ON newest.dataset = this.parent AND newest.latest
WHERE this.latest
ORDER BY this.dataset
