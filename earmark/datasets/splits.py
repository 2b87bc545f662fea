"""Dealing groups of clips to train, validation and test."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from earmark.datasets.balance import Balance
from earmark.errors import InputError
from earmark.workspace.keys import key_of
from earmark.workspace.rows.datasets import SPLITS, Clip, Split

SHARES: dict[Split, float] = {"train": 0.6, "val": 0.2, "test": 0.2}
_BACKGROUND = ("",)


def deal(
    clips: Sequence[Clip],
    earlier: Mapping[str, Split],
    seed: int,
    shares: Mapping[Split, float] = SHARES,
) -> list[Clip]:
    """Give a split to each clip that has none. A group goes whole, and stays where it was.

    Each new group goes to the split that is furthest short of its share of the group's rarest
    label. That stratifies a dataset whether it arrives at once or a few groups a night.
    Groups differ in size, so the new ones are then moved about to even out the clips.
    """
    home = {**earlier, **{clip.group_id: clip.split for clip in clips if clip.split}}
    old_groups: dict[tuple[str, Split], Counter[str]] = defaultdict(Counter)
    new_groups: dict[str, Counter[str]] = defaultdict(Counter)
    for clip in clips:
        split = clip.split or home.get(clip.group_id)
        held = old_groups[clip.group_id, split] if split else new_groups[clip.group_id]
        held.update(clip.labels or _BACKGROUND)

    sizes = Counter(label for clip in clips for label in clip.labels or _BACKGROUND)
    rarest = {
        group: min((sizes[label], label) for label in labels)
        for group, labels in new_groups.items()
    }
    balance = Balance(shares)
    for (_, split), labels in old_groups.items():
        balance.hold(labels, split)
    for group in sorted(new_groups, key=lambda group: (rarest[group], key_of(seed, group))):
        balance.add(group, new_groups[group], by_label=rarest[group][1])
    balance.even_out()
    home |= balance.home
    return [clip if clip.split else replace(clip, split=home[clip.group_id]) for clip in clips]


def straddling(clips: Sequence[Clip]) -> list[str]:
    """The groups that are in several splits, as only a list's own splits or folds can put them."""
    places = Counter(group for group, _ in {(clip.group_id, clip.split) for clip in clips})
    return sorted(group for group, count in places.items() if count > 1)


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
