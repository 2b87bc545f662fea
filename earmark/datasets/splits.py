"""Incremental stratified group splitting into train, validation and test."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from hashlib import sha256
from itertools import chain, combinations, product
from statistics import fmean

from earmark.errors import InputError
from earmark.workspace.schemas.datasets import SPLITS, Clip, Split

SPLIT_FRACTIONS: dict[Split, float] = {"train": 0.6, "val": 0.2, "test": 0.2}
_BACKGROUND = ("",)

Labels = tuple[str, ...]

# A label this close to its targets is left alone, or all seeds would converge on one split.
_TOLERANCE = 0.03
# Only a label's largest groups are tried in swaps. Small ones can simply move.
_MAX_SWAP_CANDIDATES = 40
_MAX_TRADE_CANDIDATES = 3  # Only its very largest are traded against several others at once.

Reassignment = dict[str, Split]
SplitCounts = dict[str, dict[Split, int]]  # By label.


def assign_splits(
    clips: Sequence[Clip],
    previous: Mapping[str, Split],
    seed: int,
    fractions: Mapping[Split, float] = SPLIT_FRACTIONS,
) -> list[Clip]:
    """Assign a split to each clip that has none. `previous` maps groups to their splits so far."""
    splits = StratifiedGroupSplitter(previous, seed, fractions).assign(
        [clip.group_id for clip in clips],
        [clip.labels for clip in clips],
        [clip.split for clip in clips],
    )
    return [replace(clip, split=split) for clip, split in zip(clips, splits, strict=True)]


@dataclass(frozen=True)
class StratifiedGroupSplitter:
    """Assigns groups of clips to splits. A group is never divided or reassigned.

    Each new group goes to the split that is furthest below its target for the group's rarest label.
    That stratifies a dataset whether it arrives at once or a few groups a night. Groups differ in
    size, so a local search over the new ones then balances the clip counts.
    """

    previous: Mapping[str, Split]
    seed: int
    fractions: Mapping[Split, float]
    shuffle_keys: Mapping[str, str] = field(default_factory=dict)  # Hashed in place of group ids.

    def assign(
        self, groups: Sequence[str], labels: Sequence[Labels], given: Sequence[Split | None]
    ) -> list[Split]:
        """The split of each clip, from its group, its labels and any split that it was given."""
        given_by_group = {group: split for group, split in zip(groups, given, strict=True) if split}
        known = [
            split or given_by_group.get(group) or self.previous.get(group)
            for group, split in zip(groups, given, strict=True)
        ]
        split_of = {} if all(known) else self._assign_new_groups(groups, labels, known)
        return [split or split_of[group] for group, split in zip(groups, known, strict=True)]

    def _assign_new_groups(
        self, groups: Sequence[str], labels: Sequence[Labels], known: Sequence[Split | None]
    ) -> dict[str, Split]:
        # Most groups are one clip, so clips with the same labels share one Counter.
        label_counts = cache(lambda labels: Counter(labels or _BACKGROUND))
        by_split: dict[Split | None, dict[str, Counter[str]]] = defaultdict(dict)
        for group, counts, split in zip(groups, map(label_counts, labels), known, strict=True):
            in_split = by_split[split]
            in_split[group] = in_split[group] + counts if group in in_split else counts

        balancer = SplitBalancer(self.fractions)
        for old in SPLITS:
            for counts in by_split[old].values():
                balancer.count(counts, old)
        sizes = Counter(chain.from_iterable(each or _BACKGROUND for each in labels))
        for label, group in self._rarest_first(by_split[None], sizes):
            balancer.add(group, by_split[None][group], by_label=label)
        balancer.rebalance()
        return balancer.split_of

    def _rarest_first(
        self, groups: Mapping[str, Counter[str]], sizes: Counter[str]
    ) -> Iterator[tuple[str, str]]:
        """Yield (its rarest label, group), rarest label first, in seeded order within a label."""
        by_label: dict[str, list[str]] = {x: [] for x in sorted(sizes, key=lambda x: (sizes[x], x))}
        rank = {label: position for position, label in enumerate(by_label)}
        for group, counts in groups.items():
            by_label[min(counts, key=rank.__getitem__)].append(group)
        for label, members in by_label.items():
            for group in sorted(members, key=self._hash_order):
                yield label, group

    def _hash_order(self, group: str) -> bytes:
        return sha256(f'[{self.seed}, "{self.shuffle_keys.get(group, group)}"]'.encode()).digest()


def parse_folds(text: str) -> dict[int, Split]:
    """Parse `--folds`, such as `1,2,3/4/5`, into the split of each fold."""
    compact = re.sub(r"\s*([,/])\s*", r"\1", text.strip())
    if not re.fullmatch(r"(\d+(,\d+)*/){2}\d+(,\d+)*", compact):
        raise InputError(f'--folds "{text}" should be train/validation/test, such as 1,2,3/4/5.')
    splits: dict[int, Split] = {}
    for split, folds in zip(SPLITS, compact.split("/"), strict=True):
        for fold in map(int, folds.split(",")):
            if splits.setdefault(fold, split) != split:
                raise InputError(f'--folds "{text}" puts fold {fold} in two splits.')
    return dict(sorted(splits.items()))


class SplitBalancer:
    """Places new groups greedily, then rebalances them by local search.

    It counts the clips and the groups of each label in each split.
    """

    def __init__(self, fractions: Mapping[Split, float]) -> None:
        self._fractions = fractions
        self._n_clips: SplitCounts = defaultdict(lambda: dict.fromkeys(SPLITS, 0))
        self._n_groups: SplitCounts = defaultdict(lambda: dict.fromkeys(SPLITS, 0))
        self._groups: dict[str, Counter[str]] = {}
        self._tolerance: dict[str, float] = {}
        self.split_of: dict[str, Split] = {}

    def count(self, labels: Counter[str], split: Split, sign: int = 1) -> None:
        """Add a group's labels to a split's counts or, with `sign=-1`, subtract them."""
        for label, n in labels.items():
            self._n_clips[label][split] += sign * n
            self._n_groups[label][split] += sign

    def add(self, group: str, labels: Counter[str], by_label: str) -> None:
        """Put a group in the split that is furthest below its fraction of one label's groups.

        Counting clips instead would send every large group to train, which would then hold few
        distinct recordings.
        """
        n_groups, fractions = self._n_groups[by_label], self._fractions
        total = 1 + sum(map(n_groups.__getitem__, fractions))
        self._groups[group] = labels
        self.split_of[group] = max(
            fractions, key=lambda split: fractions[split] * total - n_groups[split]
        )
        self.count(labels, self.split_of[group])

    def rebalance(self) -> None:
        """Move and swap the groups of unbalanced labels until the cost stops falling."""
        counts = (each for labels in self._groups.values() for each in labels.items())
        multi_clip_labels = sorted({label for label, n in counts if n > 1})
        if not multi_clip_labels:
            return
        groups_with: dict[str, dict[str, int]] = defaultdict(dict)
        for group, labels in self._groups.items():
            for label, n in labels.items():
                groups_with[label][group] = n
        # A group with many labels cannot suit them all, so the tolerance grows with them.
        for label in multi_clip_labels:
            self._tolerance[label] = _TOLERANCE * fmean(
                len(self._groups[g]) for g in groups_with[label]
            )
        while sum(self._improve(label, groups_with[label]) for label in multi_clip_labels):
            pass

    def _improve(self, label: str, counts: Mapping[str, int]) -> int:
        """One search pass for a label. Returns the number of changes that lowered the cost.

        Swaps come first, because they keep each split's number of groups. Then come single moves,
        and last trades of one large group against several smaller ones.
        """
        largest = sorted(counts, key=lambda group: -counts[group])[:_MAX_SWAP_CANDIDATES]
        moves = (self._try({group: split}) for group, split in self._moves(label, counts))
        swaps = (
            self._try({one: self.split_of[other], other: self.split_of[one]})
            for one, other in combinations(largest, 2)
            if self.split_of[one] != self.split_of[other] and self._is_unbalanced(label)
        )
        trades = (
            self._try({group: split}, displaced=largest[: largest.index(group) : -1])
            for group, split in self._moves(label, largest[:_MAX_TRADE_CANDIDATES])
        )
        return sum(swaps) or sum(moves) or sum(trades)

    def _moves(self, label: str, groups: Iterable[str]) -> Iterator[tuple[str, Split]]:
        for group, split in product(groups, self._fractions):
            if split != self.split_of[group] and self._is_unbalanced(label):
                yield group, split

    def _try(self, change: Reassignment, displaced: Sequence[str] = ()) -> bool:
        """Apply a change, let the `displaced` groups move too, and undo it unless the cost fell."""
        undo = {group: self.split_of[group] for group in [*change, *displaced]}
        labels = sorted({label for group in undo for label in self._groups[group]})
        before = sum(map(self._cost, labels))
        self._move(change)
        for group, split in product(displaced, self._fractions):
            self._try({group: split})
        if not (improved := sum(map(self._cost, labels)) < before - 1e-9):
            self._move(undo)
        return improved

    def _cost(self, label: str) -> float:
        """Squared error of a label's fractions of clips and of groups, over the splits.

        Groups count because a model needs varied recordings too. A split without the label takes a
        much larger penalty, in proportion to its fraction.
        """
        size = self._size(label)
        groups = sum(self._n_groups[label][split] for split in self._fractions)
        return sum(
            (self._n_clips[label][split] / size - fraction) ** 2
            + (self._n_groups[label][split] / groups - fraction) ** 2
            + (0 if self._n_clips[label][split] else 10 * fraction)
            for split, fraction in self._fractions.items()
        )

    def _is_unbalanced(self, label: str) -> bool:
        size = self._size(label)
        return any(
            not self._n_clips[label][split]
            or abs(self._n_clips[label][split] - fraction * size)
            > max(1, self._tolerance[label] * size)
            for split, fraction in self._fractions.items()
        )

    def _size(self, label: str) -> int:
        return sum(self._n_clips[label][split] for split in self._fractions)

    def _move(self, change: Reassignment) -> None:
        for group, split in change.items():
            self.count(self._groups[group], self.split_of[group], -1)
            self.split_of[group] = split
            self.count(self._groups[group], split)
