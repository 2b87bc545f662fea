-- Timed events: overlapping segments that reach their label's threshold, merged, with their peak.
--   score: the score of its best segment
WITH segments AS NOT MATERIALIZED (FROM detections)

FROM merge_segments('segments')
