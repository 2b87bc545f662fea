-- The versions that `remove` has deleted.
SELECT * FROM stored.removals
