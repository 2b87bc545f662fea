-- The messages about nights that have been delivered.
SELECT night, subject FROM stored.notifications
