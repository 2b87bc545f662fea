-- Each item's last attempt, and the nights on which it has failed since its last success.
WITH since_last_success AS (
    -- In the order of the `downloads` view.
    SELECT
        *,
        (attempt, outcome = 'ok', attempted_at) AS sort_key,
        -- The tries that led up to a block are not held against the item.
        bool_or(outcome = 'blocked') OVER (
            PARTITION BY item_id, night ORDER BY attempt DESC
        ) AS was_blocked
    FROM stored.fetches
    QUALIFY attempt >= max(if(outcome = 'ok', attempt, 0)) OVER (PARTITION BY item_id)
)

SELECT
    item_id,
    max(attempt) AS attempt,
    arg_max(outcome, sort_key) AS outcome,
    arg_max(final, sort_key) AS final,
    arg_max(access, sort_key) AS access,
    arg_max_null(path, sort_key) AS path,
    list_distinct(
        list(if(outcome IN ('transient', 'rejected') AND NOT was_blocked, night, NULL))
    ) AS failed_nights,
    list_distinct(list(if(reason = $unexplained AND NOT was_blocked, night, NULL))) AS unexplained_nights,
    count(DISTINCT night) FILTER (outcome <> 'ok') AS bad_nights
FROM since_last_success
GROUP BY item_id
