"""A dataset of just the clips that carry some labels."""

from collections.abc import Iterable

from earmark.datasets import catalog
from earmark.datasets.catalog import Draft
from earmark.datasets.labels import label_key
from earmark.workspace import Workspace
from earmark.workspace.versions import Version


def draft(parent: Version, labels: Iterable[str], name: str) -> Draft:
    recipe = {"made_by": "select", "parent": parent.name, "labels": sorted(labels)}
    return Draft(name, recipe, parent)


def select(workspace: Workspace, asked: Draft) -> Version:
    assert asked.parent is not None
    wanted = set(map(label_key, asked.recipe["labels"]))
    clips = catalog.listed_clips(workspace, asked.parent)
    kept = [clip for clip in clips if not wanted.isdisjoint(map(label_key, clip.labels))]
    return catalog.save(workspace, asked, kept)
