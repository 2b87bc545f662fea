-- Timed events: overlapping segments that reach their label's threshold, merged, with their peak.
WITH segments AS NOT MATERIALIZED (FROM detections)

FROM merge_segments('segments')
