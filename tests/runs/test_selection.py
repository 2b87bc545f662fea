import pytest

from earmark.runs.selection import shard_by_duration


@pytest.mark.parametrize(
    ("lengths_s", "shards"),
    [
        ([], []),
        ([4, 6, 1], [[4, 6], [1]]),
        ([25, 1, 25], [[25], [1], [25]]),
        ([1, 1, 1, 1], [[1, 1, 1], [1]]),
    ],
)
def test_a_shard_holds_up_to_three_entries_and_ten_seconds(lengths_s, shards):
    assert shard_by_duration(lengths_s, float, max_s=10, max_size=3) == shards
