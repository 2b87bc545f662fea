"""From a clip's segment scores to its events."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from earmark.runs.detector import ClipSpan, SegmentGrid, merge_into_events, scores_to_store

HALF_OVERLAP = SegmentGrid(segment_frames=20, hop_frames=10, frames_per_s=10)  # 2 s, every second.
NINE_TENTHS = SegmentGrid(segment_frames=20, hop_frames=2, frames_per_s=10)


def merged(grid, scores, end_s, threshold=0.5):
    times = grid.times(ClipSpan("c", 30.0, end_s, 30.0), len(scores))
    same = {"clip_id": "c", "label": "dog", "threshold": threshold}
    table = pa.table(times | {"score": scores} | {k: [v] * len(scores) for k, v in same.items()})
    found = merge_into_events(table).to_pylist()
    return [(event["start_s"], event["end_s"], event["score"]) for event in found]


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([0.1, 0.2, 0.9, 0.1, 0.1], [(32.5, 33.5, 0.9)]),
        ([0.1, 0.6, 0.9, 0.5, 0.1], [(31.5, 34.5, 0.9)]),
        ([0.1, 0.6, 0.4, 0.7, 0.1], [(31.5, 32.5, 0.6), (33.5, 34.5, 0.7)]),
        ([0.8, 0.1, 0.1, 0.1, 0.7], [(30.0, 31.5, 0.8), (34.5, 36.3, 0.7)]),
        ([0.1, 0.1, 0.1, 0.1, 0.1], []),
    ],
)
def test_an_event_is_the_cores_of_its_segments_and_reaches_the_clips_ends(scores, expected):
    assert merged(HALF_OVERLAP, scores, 36.3) == expected


def test_a_dip_does_not_split_segments_that_still_overlap():
    assert merged(NINE_TENTHS, [0.1, 0.9, 0.1, 0.1, 0.8, 0.1], 33.0) == [(31.1, 31.9, 0.9)]


def test_an_event_needs_a_segment_at_its_labels_threshold():
    assert merged(HALF_OVERLAP, [0.1, 0.3, 0.1], 34.0, threshold=0.25) == [(31.5, 32.5, 0.3)]
    assert merged(HALF_OVERLAP, [0.1, 0.6, 0.1], 34.0, threshold=0.75) == []


@given(segments=st.integers(1, 40), tail_s=st.floats(-0.49, 0.5), start_s=st.floats(0, 600))
def test_cores_tile_the_clip_and_no_segment_leaves_it(segments, tail_s, start_s):
    end_s = start_s + segments + 1 + tail_s
    times = HALF_OVERLAP.times(ClipSpan("c", start_s, end_s, start_s + 0.004), segments)
    assert [*times["core_start_s"], end_s] == [start_s, *times["core_end_s"]]
    assert all(times["core_start_s"] < times["core_end_s"])
    assert start_s <= times["start_s"].min() < times["end_s"].max() <= end_s


def test_of_527_labels_the_best_three_are_kept_and_those_that_reach_their_floor():
    scores, floors = np.full((2, 527), 0.001), np.full(527, 0.1)
    scores[0, [7, 8, 9, 10]] = 0.02, 0.03, 0.04, 0.05
    scores[1, [1, 2, 3, 4, 5, 500]] = 0.9, 0.8, 0.7, 0.1, 0.09, 0.01
    floors[500] = 0.005
    kept = [np.flatnonzero(row).tolist() for row in scores_to_store(scores, floors)]
    assert kept == [[8, 9, 10], [1, 2, 3, 4, 500]]
