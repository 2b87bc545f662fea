"""Datasets derived from a parent: window expansion, label selection and background mixing.

Each has a function that validates its parameters and returns a `DatasetSpec`, and one that builds
that spec.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from earmark.datasets import catalog
from earmark.datasets.catalog import DatasetSpec
from earmark.errors import InputError
from earmark.workspace import WorkspaceDir
from earmark.workspace.keys import key_of
from earmark.workspace.label_keys import label_key
from earmark.workspace.schemas.datasets import MixBackground
from earmark.workspace.versions import Version


def expand_spec(parent: Version, pad_s: float, name: str) -> DatasetSpec:
    if not 0 <= pad_s < math.inf:
        raise InputError(f"--pad is {pad_s:g}. It should be a number of seconds, 0 or more.")
    return DatasetSpec(
        name, {"made_by": "expand", "parent": parent.name, "pad_s": float(pad_s)}, parent
    )


def expand(workspace: WorkspaceDir, spec: DatasetSpec) -> Version:
    """Pad every training clip on both sides, which lowers its label density.

    Only the padding is stored. The `clip_versions` view turns it into a window as soon as the
    item's duration is known.
    """
    assert spec.parent is not None
    clips = [
        replace(clip, pad_s=clip.pad_s + spec.recipe["pad_s"]) if clip.split == "train" else clip
        for clip in catalog.stored_clips(workspace, spec.parent)
    ]
    if not any(clip.split == "train" for clip in clips):
        raise InputError(f"{spec.parent} has no training clips to widen.")
    return catalog.save(workspace, spec, clips)


def select_spec(parent: Version, labels: Iterable[str], name: str) -> DatasetSpec:
    recipe = {"made_by": "select", "parent": parent.name, "labels": sorted(labels)}
    return DatasetSpec(name, recipe, parent)


def select(workspace: WorkspaceDir, spec: DatasetSpec) -> Version:
    """Keep only the clips that carry at least one of the chosen labels."""
    assert spec.parent is not None
    wanted = set(map(label_key, spec.recipe["labels"]))
    clips = catalog.stored_clips(workspace, spec.parent)
    kept = [clip for clip in clips if not wanted.isdisjoint(map(label_key, clip.labels))]
    return catalog.save(workspace, spec, kept)


def mix_spec(parent: Version, backgrounds: Sequence[Version], name: str) -> DatasetSpec:
    """The backgrounds are inputs, not recipe, so that a nightly pipeline can be given more."""
    names = [background.name for background in backgrounds]
    if parent.name in names:
        raise InputError(f"{parent.name} cannot be its own background. Name another dataset.")
    if name in names:
        raise InputError(f'"{name}" is one of the backgrounds. Choose another name.')
    recipe = {"made_by": "mix", "parent": parent.name}
    return DatasetSpec(name, recipe, parent, inputs=key_of(sorted(set(backgrounds))))


def mix(workspace: WorkspaceDir, spec: DatasetSpec, backgrounds: Sequence[Version]) -> Version:
    """Add other datasets' clips as background: negative examples of every label.

    Each clip keeps its split. One is skipped if it has one of the parent's labels, or if its item
    or group is already there.
    """
    assert spec.parent is not None
    clips = {clip.clip_id: clip for clip in catalog.stored_clips(workspace, spec.parent)}
    parent_labels = {label_key(label) for clip in clips.values() for label in clip.labels}
    n_parent_clips = len(clips)
    for background in sorted(set(backgrounds)):
        items, groups = {c.item_id for c in clips.values()}, {c.group_id for c in clips.values()}
        for clip in catalog.stored_clips(workspace, background):
            overlaps = clip.item_id in items or clip.group_id in groups
            if not overlaps and parent_labels.isdisjoint(map(label_key, clip.labels)):
                clip_id = clip.clip_id
                while clip_id in clips:
                    clip_id = f"{background.name}/{clip_id}"
                clips[clip_id] = replace(clip, clip_id=clip_id, labels=())
    if backgrounds and len(clips) == n_parent_clips:
        raise InputError(
            f"Every background clip shares a label, an item or a group with {spec.parent}, "
            "so none can serve as a negative."
        )
    mixed_in = [MixBackground(each.name, each.number) for each in sorted(set(backgrounds))]
    return catalog.save(workspace, spec, list(clips.values()), {"mixed_in": mixed_in})
