"""A validation set drawn from AudioSet's unbalanced list, in one pass over its two million rows."""

from bisect import insort
from collections import Counter, defaultdict
from hashlib import blake2b

from earmark.datasets.readers.audioset.lists import Segment

PER_CLASS = 30


class Draw:
    """Each video gets a seeded ticket, and each class remembers only its lowest tickets.

    So memory does not grow with the list, and the order of its rows does not matter.
    """

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._lowest: dict[str, list[tuple[bytes, Segment]]] = defaultdict(list)

    def offer(self, segment: Segment) -> None:
        entry = blake2b(f"{self._seed} {segment.video}".encode(), digest_size=8).digest(), segment
        for label in segment.labels:
            lowest = self._lowest[label]
            if (len(lowest) < PER_CLASS or entry < lowest[-1]) and entry not in lowest:
                insort(lowest, entry)
                del lowest[PER_CLASS:]

    def drawn(self) -> list[Segment]:
        """Rare classes go first. Their clips fill the common ones too, which saves downloads."""
        chosen: set[Segment] = set()
        held: Counter[str] = Counter()
        # The more clips a class was offered, the lower its last ticket.
        for label in sorted(self._lowest, key=lambda x: (self._lowest[x][-1], x), reverse=True):
            for _, segment in self._lowest[label]:
                if held[label] < PER_CLASS and segment not in chosen:
                    chosen.add(segment)
                    held.update(segment.labels)
        return sorted(chosen)

    def places_filled(self) -> int:
        return sum(map(len, self._lowest.values()))
