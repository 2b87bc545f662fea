import pytest

from earmark.progress import pluralise


@pytest.mark.parametrize(
    ("count", "expected"),
    [
        (0, "0 classes have none, and count"),
        (1, "1 class has none, and counts"),
        (21, "21 classes have none, and count"),
    ],
)
def test_only_one_is_singular(count, expected):
    assert pluralise(count, "class[es] [has|have] none, and count[s|]") == expected
