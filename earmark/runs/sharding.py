"""Cutting work into shards by how much audio it holds."""

import math
from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")


def by_seconds(
    work: Iterable[T], seconds: Callable[[T], float], most_s: float, most: float = math.inf
) -> list[list[T]]:
    """In order, with up to `most` pieces and `most_s` in each. A longer piece stands alone."""
    shards: list[list[T]] = []
    filled_s = 0.0
    for piece in work:
        if not shards or len(shards[-1]) >= most or filled_s + seconds(piece) > most_s:
            shards.append([])
            filled_s = 0.0
        shards[-1].append(piece)
        filled_s += seconds(piece)
    return shards
