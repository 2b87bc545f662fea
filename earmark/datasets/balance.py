"""Evening out a deal of groups that are large, or that hold many labels."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations, product
from statistics import fmean

from earmark.workspace.rows.datasets import SPLITS, Split

# A label this near its shares is left alone. Seeds would all end at the one best deal otherwise.
_NEAR = 0.03
_PAIRED = 40  # Only a label's largest groups are tried in pairs. Small ones can simply move.
_TRADED = 3  # And only its very largest against several others at once.

Change = dict[str, Split]
Tally = dict[str, dict[Split, int]]  # By label.


class Balance:
    """The clips and groups that each split holds of each label, and where the new groups are."""

    def __init__(self, shares: Mapping[Split, float]) -> None:
        self._shares = shares
        self._held: Tally = defaultdict(lambda: dict.fromkeys(SPLITS, 0))
        self._held_groups: Tally = defaultdict(lambda: dict.fromkeys(SPLITS, 0))
        self._groups: dict[str, Counter[str]] = {}
        self._near: dict[str, float] = {}
        self.home: dict[str, Split] = {}

    def hold(self, labels: Counter[str], split: Split, sign: int = 1) -> None:
        """Count a group in, or out."""
        for label, count in labels.items():
            self._held[label][split] += sign * count
            self._held_groups[label][split] += sign

    def add(self, group: str, labels: Counter[str], by_label: str) -> None:
        """Put a group in the split that is furthest short of its share of one label's groups.

        By clips, every large group would go to train, which would then hear few recordings.
        """
        held, shares = self._held_groups[by_label], self._shares
        total = 1 + sum(map(held.__getitem__, shares))
        self._groups[group] = labels
        self.home[group] = home = max(shares, key=lambda split: shares[split] * total - held[split])
        self.hold(labels, home)

    def even_out(self) -> None:
        """Move and swap the groups of labels that are far from their shares, while that helps."""
        counts = (each for labels in self._groups.values() for each in labels.items())
        lumpy = sorted({label for label, count in counts if count > 1})
        if not lumpy:
            return
        holders: dict[str, dict[str, int]] = defaultdict(dict)
        for group, labels in self._groups.items():
            for label, count in labels.items():
                holders[label][group] = count
        for label in lumpy:  # A group with many labels cannot suit them all, so ask less of it.
            self._near[label] = _NEAR * fmean(len(self._groups[g]) for g in holders[label])
        while sum(self._improve(label, holders[label]) for label in lumpy):
            pass

    def _improve(self, label: str, counts: Mapping[str, int]) -> int:
        """Try first what keeps each split's number of groups. Count the changes that helped."""
        largest = sorted(counts, key=lambda group: -counts[group])[:_PAIRED]
        moves = (self._try({group: split}) for group, split in self._moves(label, counts))
        swaps = (
            self._try({one: self.home[other], other: self.home[one]})
            for one, other in combinations(largest, 2)
            if self.home[one] != self.home[other] and self._is_far(label)
        )
        trades = (
            self._try({group: split}, making_way=largest[: largest.index(group) : -1])
            for group, split in self._moves(label, largest[:_TRADED])
        )
        return sum(swaps) or sum(moves) or sum(trades)

    def _moves(self, label: str, groups: Iterable[str]) -> Iterator[tuple[str, Split]]:
        for group, split in product(groups, self._shares):
            if split != self.home[group] and self._is_far(label):
                yield group, split

    def _try(self, change: Change, making_way: Sequence[str] = ()) -> bool:
        """Keep a change if it helps, once some smaller groups have had the chance to move too."""
        undo = {group: self.home[group] for group in [*change, *making_way]}
        labels = sorted({label for group in undo for label in self._groups[group]})
        before = sum(map(self._cost, labels))
        self._move(change)
        for group, split in product(making_way, self._shares):
            self._try({group: split})
        if not (helped := sum(map(self._cost, labels)) < before - 1e-9):
            self._move(undo)
        return helped

    def _cost(self, label: str) -> float:
        """Of the errors in the shares of clips and of groups: a model learns from variety too.

        None is as bad as a split without the label, least of all train.
        """
        size = self._size(label)
        groups = sum(self._held_groups[label][split] for split in self._shares)
        return sum(
            (self._held[label][split] / size - share) ** 2
            + (self._held_groups[label][split] / groups - share) ** 2
            + (0 if self._held[label][split] else 10 * share)
            for split, share in self._shares.items()
        )

    def _is_far(self, label: str) -> bool:
        size = self._size(label)
        return any(
            not self._held[label][split]
            or abs(self._held[label][split] - share * size) > max(1, self._near[label] * size)
            for split, share in self._shares.items()
        )

    def _size(self, label: str) -> int:
        return sum(self._held[label][split] for split in self._shares)

    def _move(self, change: Change) -> None:
        for group, split in change.items():
            self.hold(self._groups[group], self.home[group], -1)
            self.home[group] = split
            self.hold(self._groups[group], split)
