import pytest

from earmark.runs.sharding import by_seconds


@pytest.mark.parametrize(
    ("lengths_s", "shards"),
    [
        ([], []),
        ([4, 6, 1], [[4, 6], [1]]),
        ([25, 1, 25], [[25], [1], [25]]),
        ([1, 1, 1, 1], [[1, 1, 1], [1]]),
    ],
)
def test_a_shard_holds_up_to_three_pieces_and_ten_seconds(lengths_s, shards):
    assert by_seconds(lengths_s, float, most_s=10, most=3) == shards
