"""Stratified label corruption: synthetic label noise that keeps every label's count.

The rate, in percent, counts false positives and false negatives together. So at rate r, a label
with n training clips is removed from n·r/200 of them, and added to as many that did not have it. No
labelled clip is left without a label.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain
from random import Random

import numpy as np
import pyarrow.compute as pc

from earmark.datasets import catalog, clip_table
from earmark.datasets.catalog import DatasetSpec
from earmark.errors import InputError
from earmark.progress import pluralise
from earmark.workspace import WorkspaceDir
from earmark.workspace.schemas.datasets import LabelChange
from earmark.workspace.versions import Version

Labels = tuple[str, ...]
# In a small dataset one draw can be infeasible where another, rounded differently, is not.
_MAX_DRAWS = 30


class _InfeasibleDraw(Exception):
    """Too few clips can take this label."""


def corruption_spec(parent: Version, rate: float, seed: int, name: str) -> DatasetSpec:
    if not 0 <= rate <= 100:
        raise InputError(f"--rate is {rate:g}. It should be a percentage, from 0 to 100.")
    recipe = {"made_by": "corrupt", "parent": parent.name, "rate": float(rate), "seed": seed}
    return DatasetSpec(name, recipe, parent)


def corrupt(workspace: WorkspaceDir, spec: DatasetSpec) -> Version:
    """Corrupt the parent's training labels, and store every change in `label_moves`."""
    assert spec.parent is not None
    clips = catalog.stored_table(workspace, spec.parent)
    labels = clip_table.labels(clips)
    training = np.flatnonzero(pc.equal(clips["split"], "train")).tolist()
    if not any(original := [labels[row] for row in training]):
        raise InputError(f"{spec.parent} has no labelled training clips to corrupt.")
    moved = move_labels(original, spec.recipe["rate"], Random(spec.recipe["seed"]))
    moves = []
    for row, before, after in zip(training, original, moved, strict=True):
        if before != after:
            labels[row], clip_id = after, clips["clip_id"][row].as_py()
            moves += [LabelChange(clip_id, x, "removed") for x in sorted({*before} - {*after})]
            moves += [LabelChange(clip_id, x, "added") for x in sorted({*after} - {*before})]
    corrupted = clip_table.with_columns(clips, labels=labels)
    return catalog.save(workspace, spec, corrupted, {"label_moves": moves})


def move_labels(clips: Sequence[Labels], rate: float, random: Random) -> list[Labels]:
    """Each clip's labels after corruption."""
    positives: dict[str, list[int]] = defaultdict(list)
    for index, labels in enumerate(clips):
        for label in labels:
            positives[label].append(index)
    infeasible = set()
    for attempt in range(2 * _MAX_DRAWS):
        counts = _n_to_move(positives, rate, random, carry=attempt < _MAX_DRAWS)
        try:
            return _draw(clips, positives, counts, random)
        except _InfeasibleDraw as error:
            infeasible.add(str(error))
    label = max(sorted(infeasible), key=lambda label: len(positives[label]))
    size = len(positives[label])
    cause = (
        "With one label per clip, the classes trade clips, so none may have more than half."
        if max(map(len, clips)) == 1
        else "Too few others can take the labels that would move. Lower the rate."
    )
    raise InputError(
        f'A rate of {rate:g} is impossible for "{label}", which has {size} of the '
        f"{pluralise(sum(map(bool, clips)), 'labelled training clip[s]')}. {cause}"
    )


def _draw(
    clips: Sequence[Labels],
    positives: Mapping[str, list[int]],
    counts: Mapping[str, int],
    random: Random,
) -> list[Labels]:
    """Remove each label from `counts[label]` random clips, and add it to as many others."""
    new_labels = [list(dict.fromkeys(labels)) for labels in clips]  # Smaller than sets.
    removed: list[str] = []
    for label, count in counts.items():
        for index in random.sample(positives[label], count):
            new_labels[index].remove(label)
        removed += [label] * count
    random.shuffle(removed)

    # Clips that lost their last label come first. In a single-label dataset, that is all of them.
    emptied = [index for index, labels in enumerate(clips) if labels and not new_labels[index]]
    _derange(removed, [clips[index] for index in emptied], random)
    for index, label in zip(emptied, removed, strict=False):
        new_labels[index].append(label)

    for label in removed[len(emptied) :]:
        guesses = (random.randrange(len(clips)) for _ in range(100))
        for index in chain(guesses, range(len(clips))):
            if label not in clips[index] and label not in new_labels[index]:
                new_labels[index].append(label)
                break
        else:
            raise _InfeasibleDraw(label)
    return [tuple(sorted(labels)) for labels in new_labels]


def _n_to_move(
    positives: Mapping[str, list[int]], rate: float, random: Random, carry: bool
) -> dict[str, int]:
    """How many clips each label is removed from, by stochastic rounding.

    With `carry`, each remainder passes to the next label, so that the total is right. That total
    may be infeasible: two classes can only trade an even number of labels.
    """
    counts, carried = {}, 200 * random.random()
    for label in random.sample(sorted(positives), len(positives)):
        count, remainder = divmod(len(positives[label]) * rate + carried, 200)
        counts[label], carried = int(count), remainder if carry else 200 * random.random()
    return counts


def _derange(removed: list[str], original: Sequence[Labels], random: Random) -> None:
    """Permute `removed` in place until no `removed[i]` is in `original[i]`."""
    for i, labels in enumerate(original):
        if removed[i] not in labels:
            continue
        start = random.randrange(len(removed))
        for j in chain(range(start, len(removed)), range(start)):
            if removed[j] not in labels and (j >= len(original) or removed[i] not in original[j]):
                removed[i], removed[j] = removed[j], removed[i]
                break
        else:
            raise _InfeasibleDraw(removed[i])
