"""Datasets derived from a parent: window expansion, label selection and background mixing.

Each has a function that validates its parameters and returns a `DatasetSpec`, and one that builds
that spec.
"""

import math
from collections.abc import Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from earmark.datasets import catalog, clip_table
from earmark.datasets.catalog import DatasetSpec
from earmark.errors import InputError
from earmark.workspace import WorkspaceDir
from earmark.workspace.keys import key_of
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
    clips = catalog.stored_table(workspace, spec.parent)
    if not (is_training := pc.equal(clips["split"], "train")).to_numpy().any():
        raise InputError(f"{spec.parent} has no training clips to widen.")
    pad_s = pc.if_else(is_training, pc.add(clips["pad_s"], spec.recipe["pad_s"]), clips["pad_s"])
    return catalog.save(workspace, spec, clip_table.with_columns(clips, pad_s=pad_s))


def select_spec(parent: Version, labels: Iterable[str], name: str) -> DatasetSpec:
    recipe = {"made_by": "select", "parent": parent.name, "labels": sorted(labels)}
    return DatasetSpec(name, recipe, parent)


def select(workspace: WorkspaceDir, spec: DatasetSpec) -> Version:
    """Keep only the clips that carry at least one of the chosen labels."""
    assert spec.parent is not None
    clips = catalog.stored_table(workspace, spec.parent)
    kept = clips.filter(clip_table.has_any_label(clips, spec.recipe["labels"]))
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
    clips = catalog.stored_table(workspace, spec.parent)
    parent_labels, n_parent_clips = catalog.labels_of(workspace, spec.parent), len(clips)
    for background in sorted(set(backgrounds)):
        added = catalog.stored_table(workspace, background)
        is_left_out = clip_table.has_any_label(added, parent_labels)
        for column in ("item_id", "group_id"):
            is_left_out |= pc.is_in(added[column], clips[column]).to_numpy()
        added = added.filter(~is_left_out)
        ids = _unused_ids(added["clip_id"].to_pylist(), clips["clip_id"], background.name)
        clips = pa.concat_tables(
            [clips, clip_table.with_columns(added, clip_id=ids, labels=[()] * len(ids))]
        )
    if backgrounds and len(clips) == n_parent_clips:
        raise InputError(
            f"Every background clip shares a label, an item or a group with {spec.parent}, "
            "so none can serve as a negative."
        )
    mixed_in = [MixBackground(each.name, each.number) for each in sorted(set(backgrounds))]
    return catalog.save(workspace, spec, clips, {"mixed_in": mixed_in})


def _unused_ids(ids: Iterable[str], taken: pa.ChunkedArray, prefix: str) -> list[str]:
    """Each id, with the prefix in front as often as it takes to make it unique."""
    used, unused = set(taken.to_pylist()), []
    for clip_id in ids:
        while clip_id in used:
            clip_id = f"{prefix}/{clip_id}"
        used.add(clip_id)
        unused.append(clip_id)
    return unused
