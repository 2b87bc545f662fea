-- Ground-truth event times. A null label marks an item that is known to hold no event.
SELECT DISTINCT item_id, start_s, end_s, label
FROM stored.events
