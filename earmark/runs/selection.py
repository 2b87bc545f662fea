"""Selecting and sharding clips, and turning them into a model's features and targets."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from earmark.audio.feature_cache import CachedClips, FeatureCache
from earmark.audio.features import window_of
from earmark.audio.specs import FeatureSpec
from earmark.errors import InputError
from earmark.workspace import WorkspaceDir
from earmark.workspace.keys import key_of
from earmark.workspace.label_keys import label_key
from earmark.workspace.schemas.datasets import ResolvedClip, Split
from earmark.workspace.versions import Version

T = TypeVar("T")

_SPLIT_WORDS = {"train": "training", "val": "validation", "test": "test"}


def in_split(dataset: Version, clips: Sequence[ResolvedClip], split: Split) -> list[ResolvedClip]:
    """The clips of a split, with or without audio. An empty split is an error."""
    if selected := [clip for clip in clips if clip.split == split]:
        return selected
    other = ", or name another dataset's with --val or pipeline.val" if split == "val" else ""
    raise InputError(f"{dataset} has no {_SPLIT_WORDS[split]} clips. Give it more clips{other}.")


def ready_in_split(
    dataset: Version, clips: Sequence[ResolvedClip], split: Split
) -> list[ResolvedClip]:
    """The clips of a split that have usable audio. If there is none, the error says why."""
    selected = in_split(dataset, clips, split)
    if ready := [clip for clip in selected if clip.status == "ready"]:
        return ready
    [(reason, _)] = Counter(clip.reason for clip in selected).most_common(1)
    fix = (
        f"Run `earmark fetch {dataset.name}`."
        if any(clip.status == "pending" for clip in selected)
        else f"The commonest reason: {reason}."
    )
    raise InputError(f"{dataset} has no usable {_SPLIT_WORDS[split]} clip. {fix}")


def filter_items(clips: Sequence[ResolvedClip], items: frozenset[str] | None) -> list[ResolvedClip]:
    """The clips of these items. `None` keeps every clip."""
    return [clip for clip in clips if items is None or clip.item_id in items]


def shard_by_duration(
    entries: Iterable[T], duration_s: Callable[[T], float], max_s: float, max_size: float = math.inf
) -> list[list[T]]:
    """Split, in order, into shards of up to `max_size` entries and `max_s` seconds of audio.

    An entry that is longer than `max_s` gets a shard to itself.
    """
    shards: list[list[T]] = []
    filled_s = 0.0
    for entry in entries:
        if not shards or len(shards[-1]) >= max_size or filled_s + duration_s(entry) > max_s:
            shards.append([])
            filled_s = 0.0
        shards[-1].append(entry)
        filled_s += duration_s(entry)
    return shards


def unique_labels(clips: Sequence[ResolvedClip]) -> list[str]:
    return sorted({label for clip in clips for label in clip.labels})


def targets(clips: Sequence[ResolvedClip], labels: Sequence[str]) -> NDArray[np.bool_]:
    """Multi-hot targets, (clips, labels). A clip's labels that are not in `labels` are ignored."""
    # An older dataset or run may hold two spellings of one label. Both columns are then set.
    keys = np.array(list(map(label_key, labels)), object)
    columns = {label: np.flatnonzero(keys == label_key(label)) for label in unique_labels(clips)}
    multi_hot = np.zeros((len(clips), len(labels)), np.bool_)
    for row, clip in enumerate(clips):
        multi_hot[row, [column for label in clip.labels for column in columns[label]]] = True
    return multi_hot


def features(
    workspace: WorkspaceDir, clips: Sequence[ResolvedClip], spec: FeatureSpec
) -> CachedClips:
    """The clips' log-mels or embeddings, read lazily from the feature cache."""
    return CachedClips(FeatureCache(workspace.cache, spec), [window_of(c, spec) for c in clips])


def content_key(clips: Sequence[ResolvedClip], spec: FeatureSpec) -> str:
    """A hash that changes when any clip's audio or labels do."""
    return key_of(spec.key, [(c.clip_id, audio_identity(c, spec), c.labels) for c in clips])


def audio_identity(clip: ResolvedClip, spec: FeatureSpec) -> str:
    """A clip's recording and frames. Stored keys hash this exact text, so it must not change."""
    window = window_of(clip, spec)
    return f"Window(recording={window.recording!r}, frames={window.frames!r})"
