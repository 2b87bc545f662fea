-- The scans of a station or a run, and all that were replaced, since those would count again.
SELECT scan FROM stored.monitored_spans
EXCEPT
SELECT scan FROM monitored_spans WHERE $name NOT IN (run, station)
