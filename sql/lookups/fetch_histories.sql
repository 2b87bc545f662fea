-- Each item's last attempt, and the nights on which it has failed since it last arrived.
WITH since_it_arrived AS (
    -- In the order of the `downloads` view.
    SELECT *, (attempt, outcome = 'ok', attempted_at) AS place
    FROM stored.fetches
    QUALIFY attempt >= max(if(outcome = 'ok', attempt, 0)) OVER (PARTITION BY item_id)
)

SELECT
    item_id,
    max(attempt) AS attempt,
    arg_max(outcome, place) AS outcome,
    arg_max(final, place) AS final,
    arg_max(access, place) AS access,
    arg_max_null(path, place) AS path,
    list_distinct(list(if(outcome IN ('transient', 'rejected'), night, NULL))) AS failed_nights,
    list_distinct(list(if(reason = $unexplained, night, NULL))) AS unexplained_nights
FROM since_it_arrived
GROUP BY item_id
