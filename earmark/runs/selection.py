"""Clips as a model sees them: windows of features, and a row of targets for each."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from earmark.audio.feature_cache import CachedClips, FeatureCache
from earmark.audio.features import window_of
from earmark.audio.specs import Spec
from earmark.datasets.catalog import SettledClip
from earmark.datasets.labels import label_key
from earmark.errors import InputError
from earmark.workspace import Workspace
from earmark.workspace.keys import key_of
from earmark.workspace.rows.datasets import Split
from earmark.workspace.versions import Version

_SPLIT_WORDS = {"train": "training", "val": "validation", "test": "test"}


def listed(dataset: Version, clips: Sequence[SettledClip], split: Split) -> list[SettledClip]:
    """The clips of a split, with or without audio. Having none is an error."""
    if in_split := [clip for clip in clips if clip.split == split]:
        return in_split
    other = ", or name another dataset's with --val or pipeline.val" if split == "val" else ""
    raise InputError(f"{dataset} has no {_SPLIT_WORDS[split]} clips. Give it more clips{other}.")


def usable(dataset: Version, clips: Sequence[SettledClip], split: Split) -> list[SettledClip]:
    """The ready clips of a split. Having none is an error that says why."""
    in_split = listed(dataset, clips, split)
    if ready := [clip for clip in in_split if clip.status == "ready"]:
        return ready
    [(reason, _)] = Counter(clip.reason for clip in in_split).most_common(1)
    fix = (
        f"Run `earmark fetch {dataset.name}`."
        if any(clip.status == "pending" for clip in in_split)
        else f"The commonest reason: {reason}."
    )
    raise InputError(f"{dataset} has no usable {_SPLIT_WORDS[split]} clip. {fix}")


def among(clips: Sequence[SettledClip], items: frozenset[str] | None) -> list[SettledClip]:
    return [clip for clip in clips if items is None or clip.item_id in items]


def targets(clips: Sequence[SettledClip], labels: Sequence[str]) -> NDArray[np.bool_]:
    """(clips, labels). A clip's labels that are not among these are ignored."""
    # An older dataset or run may hold two spellings of one label, and both are then filled.
    keys = np.array(list(map(label_key, labels)), object)
    columns = {label: np.flatnonzero(keys == label_key(label)) for label in labels_on(clips)}
    found = np.zeros((len(clips), len(labels)), np.bool_)
    for row, clip in enumerate(clips):
        found[row, [column for label in clip.labels for column in columns[label]]] = True
    return found


def labels_on(clips: Sequence[SettledClip]) -> list[str]:
    return sorted({label for clip in clips for label in clip.labels})


def features(workspace: Workspace, clips: Sequence[SettledClip], spec: Spec) -> CachedClips:
    return CachedClips(FeatureCache(workspace.cache, spec), [window_of(c, spec) for c in clips])


def content_key(clips: Sequence[SettledClip], spec: Spec) -> str:
    """Changes when any clip's audio or labels do."""
    return key_of(spec.key, [(c.clip_id, window_of(c, spec), c.labels) for c in clips])
