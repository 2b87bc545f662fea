"""Dealing groups of clips to train, validation and test."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from hashlib import sha256
from itertools import chain

from earmark.datasets.balance import Balance
from earmark.errors import InputError
from earmark.workspace.rows.datasets import SPLITS, Clip, Split

SHARES: dict[Split, float] = {"train": 0.6, "val": 0.2, "test": 0.2}
_BACKGROUND = ("",)

Labels = tuple[str, ...]


def deal(
    clips: Sequence[Clip],
    earlier: Mapping[str, Split],
    seed: int,
    shares: Mapping[Split, float] = SHARES,
) -> list[Clip]:
    """Give a split to each clip that has none."""
    splits = Dealer(earlier, seed, shares).splits(
        [clip.group_id for clip in clips],
        [clip.labels for clip in clips],
        [clip.split for clip in clips],
    )
    return [replace(clip, split=split) for clip, split in zip(clips, splits, strict=True)]


@dataclass(frozen=True)
class Dealer:
    """A group goes whole, and stays where it was.

    Each new group goes to the split that is furthest short of its share of the group's rarest
    label. That stratifies a dataset whether it arrives at once or a few groups a night.
    Groups differ in size, so the new ones are then moved about to even out the clips.
    """

    earlier: Mapping[str, Split]
    seed: int
    shares: Mapping[Split, float]
    names: Mapping[str, str] = field(default_factory=dict)  # To shuffle by, in place of ids.

    def splits(
        self, groups: Sequence[str], labels: Sequence[Labels], given: Sequence[Split | None]
    ) -> list[Split]:
        """The split of each clip, from its group, its labels and any split that it was given."""
        listed = {group: split for group, split in zip(groups, given, strict=True) if split}
        known = [
            split or listed.get(group) or self.earlier.get(group)
            for group, split in zip(groups, given, strict=True)
        ]
        home = {} if all(known) else self._new_homes(groups, labels, known)
        return [split or home[group] for group, split in zip(groups, known, strict=True)]

    def _new_homes(
        self, groups: Sequence[str], labels: Sequence[Labels], known: Sequence[Split | None]
    ) -> dict[str, Split]:
        # Most groups are one clip, and those with the same labels share one count.
        counted = cache(lambda labels: Counter(labels or _BACKGROUND))
        placed: dict[Split | None, dict[str, Counter[str]]] = defaultdict(dict)
        for group, counts, split in zip(groups, map(counted, labels), known, strict=True):
            held = placed[split]
            held[group] = held[group] + counts if group in held else counts

        balance = Balance(self.shares)
        for old in SPLITS:
            for counts in placed[old].values():
                balance.hold(counts, old)
        sizes = Counter(chain.from_iterable(each or _BACKGROUND for each in labels))
        for label, group in self._rarest_first(placed[None], sizes):
            balance.add(group, placed[None][group], by_label=label)
        balance.even_out()
        return balance.home

    def _rarest_first(
        self, groups: Mapping[str, Counter[str]], sizes: Counter[str]
    ) -> Iterator[tuple[str, str]]:
        """Each group after its rarest label. Those of one label are shuffled."""
        piles: dict[str, list[str]] = {x: [] for x in sorted(sizes, key=lambda x: (sizes[x], x))}
        rank = {label: place for place, label in enumerate(piles)}
        for group, counts in groups.items():
            piles[min(counts, key=rank.__getitem__)].append(group)
        for label, pile in piles.items():
            for group in sorted(pile, key=self._ticket):
                yield label, group

    def _ticket(self, group: str) -> bytes:
        return sha256(f'[{self.seed}, "{self.names.get(group, group)}"]'.encode()).digest()


def parse_folds(text: str) -> dict[int, Split]:
    """`1,2,3/4/5` as the split of each fold."""
    compact = re.sub(r"\s*([,/])\s*", r"\1", text.strip())
    if not re.fullmatch(r"(\d+(,\d+)*/){2}\d+(,\d+)*", compact):
        raise InputError(f'--folds "{text}" should be train/validation/test, such as 1,2,3/4/5.')
    splits: dict[int, Split] = {}
    for split, folds in zip(SPLITS, compact.split("/"), strict=True):
        for fold in map(int, folds.split(",")):
            if splits.setdefault(fold, split) != split:
                raise InputError(f'--folds "{text}" puts fold {fold} in two splits.')
    return dict(sorted(splits.items()))
