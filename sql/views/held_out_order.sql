-- The random order in which validation and test clips are annotated, for every version.
-- Each split and label has its own ranks, so equal ranks are spread evenly over them.
--   rank: its place in the Test clips queue, within its split and label
WITH all_clips AS NOT MATERIALIZED (FROM clip_versions)

FROM rank_held_out('all_clips')
