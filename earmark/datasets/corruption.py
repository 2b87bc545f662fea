"""Stratified label corruption: every label keeps its count, and no clip is left without one.

The rate counts false positives and false negatives together. So at rate r, a label with n
training clips is taken from n·r/200 of them, and given to as many that did not have it.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from random import Random

from earmark.datasets import catalog
from earmark.datasets.catalog import Draft
from earmark.errors import InputError
from earmark.progress import counted
from earmark.workspace import Workspace
from earmark.workspace.rows.datasets import LabelMove
from earmark.workspace.versions import Version

Labels = tuple[str, ...]
# In a small dataset one draw can be impossible where the next, rounded otherwise, is not.
_DRAWS = 30


class _NoRoom(Exception):
    """Too few clips can take this label."""


def draft(parent: Version, rate: float, seed: int, name: str) -> Draft:
    if not 0 <= rate <= 100:
        raise InputError(f"--rate is {rate:g}. It should be a percentage, from 0 to 100.")
    recipe = {"made_by": "corrupt", "parent": parent.name, "rate": float(rate), "seed": seed}
    return Draft(name, recipe, parent)


def corrupt(workspace: Workspace, asked: Draft) -> Version:
    assert asked.parent is not None
    clips = catalog.listed_clips(workspace, asked.parent)
    training = [clip for clip in clips if clip.split == "train"]
    if not any(clip.labels for clip in training):
        raise InputError(f"{asked.parent} has no labelled training clips to corrupt.")
    moved = move_labels(
        [clip.labels for clip in training], asked.recipe["rate"], Random(asked.recipe["seed"])
    )
    now = {clip.clip_id: labels for clip, labels in zip(training, moved, strict=True)}
    moves = []
    for clip in training:
        before, after = set(clip.labels), set(now[clip.clip_id])
        moves += [LabelMove(clip.clip_id, label, "removed") for label in sorted(before - after)]
        moves += [LabelMove(clip.clip_id, label, "added") for label in sorted(after - before)]
    corrupted = [replace(clip, labels=now.get(clip.clip_id, clip.labels)) for clip in clips]
    return catalog.save(workspace, asked, corrupted, {"label_moves": moves})


def move_labels(clips: Sequence[Labels], rate: float, random: Random) -> list[Labels]:
    """Each clip's labels after corruption."""
    positives: dict[str, list[int]] = defaultdict(list)
    for index, labels in enumerate(clips):
        for label in labels:
            positives[label].append(index)
    crowded = set()
    for attempt in range(2 * _DRAWS):
        counts = _counts(positives, rate, random, carry=attempt < _DRAWS)
        try:
            return _draw(clips, positives, counts, random)
        except _NoRoom as error:
            crowded.add(str(error))
    label = max(sorted(crowded), key=lambda label: len(positives[label]))
    size = len(positives[label])
    cause = (
        "With one label per clip, the classes trade clips, so none may have more than half."
        if max(map(len, clips)) == 1
        else "Too few others can take the labels that would move. Lower the rate."
    )
    raise InputError(
        f'A rate of {rate:g} is impossible for "{label}", which has {size} of the '
        f"{counted(sum(map(bool, clips)), 'labelled training clip[s]')}. {cause}"
    )


def _draw(
    clips: Sequence[Labels],
    positives: Mapping[str, list[int]],
    counts: Mapping[str, int],
    random: Random,
) -> list[Labels]:
    now = [set(labels) for labels in clips]
    loose: list[str] = []
    for label, count in counts.items():
        for index in random.sample(positives[label], count):
            now[index].remove(label)
        loose += [label] * count
    random.shuffle(loose)

    # Clips that lost their last label come first. In a single-label dataset, that is all of them.
    bare = [index for index, labels in enumerate(clips) if labels and not now[index]]
    _match(loose, [clips[index] for index in bare], random)
    for index, label in zip(bare, loose, strict=False):
        now[index].add(label)

    for label in loose[len(bare) :]:
        guesses = (random.randrange(len(clips)) for _ in range(100))
        for index in chain(guesses, range(len(clips))):
            if label not in clips[index] and label not in now[index]:
                now[index].add(label)
                break
        else:
            raise _NoRoom(label)
    return [tuple(sorted(labels)) for labels in now]


def _counts(
    positives: Mapping[str, list[int]], rate: float, random: Random, carry: bool
) -> dict[str, int]:
    """Round each label's share at random. Carrying the remainder makes the total right.

    That total may be out of reach: two classes can only trade an even number of labels.
    """
    counts, carried = {}, 200 * random.random()
    for label in random.sample(sorted(positives), len(positives)):
        count, remainder = divmod(len(positives[label]) * rate + carried, 200)
        counts[label], carried = int(count), remainder if carry else 200 * random.random()
    return counts


def _match(loose: list[str], had: Sequence[Labels], random: Random) -> None:
    """Reorder `loose` until its i-th label is none of `had[i]`."""
    for i, labels in enumerate(had):
        if loose[i] not in labels:
            continue
        start = random.randrange(len(loose))
        for j in chain(range(start, len(loose)), range(start)):
            if loose[j] not in labels and (j >= len(had) or loose[i] not in had[j]):
                loose[i], loose[j] = loose[j], loose[i]
                break
        else:
            raise _NoRoom(loose[i])
