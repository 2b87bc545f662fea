"""A dataset with other datasets' clips as background: examples of none of its labels."""

from collections.abc import Sequence
from dataclasses import replace

from earmark.datasets import catalog
from earmark.datasets.catalog import Draft
from earmark.datasets.labels import label_key
from earmark.errors import InputError
from earmark.workspace import Workspace
from earmark.workspace.keys import key_of
from earmark.workspace.rows.mixes import MixedIn
from earmark.workspace.versions import Version


def draft(parent: Version, backgrounds: Sequence[Version], name: str) -> Draft:
    """Backgrounds are input, not recipe, so that a nightly pipeline can be given more."""
    names = [background.name for background in backgrounds]
    if parent.name in names:
        raise InputError(f"{parent.name} cannot be its own background. Name another dataset.")
    if name in names:
        raise InputError(f'"{name}" is one of the backgrounds. Choose another name.')
    recipe = {"made_by": "mix", "parent": parent.name}
    return Draft(name, recipe, parent, inputs=key_of(sorted(set(backgrounds))))


def mix(workspace: Workspace, asked: Draft, backgrounds: Sequence[Version]) -> Version:
    """Each clip keeps its split. One that may hold a sound of the parent's is left out."""
    assert asked.parent is not None
    clips = {clip.clip_id: clip for clip in catalog.listed_clips(workspace, asked.parent)}
    ours = {label_key(label) for clip in clips.values() for label in clip.labels}
    before = len(clips)
    for background in sorted(set(backgrounds)):
        items, groups = {c.item_id for c in clips.values()}, {c.group_id for c in clips.values()}
        for clip in catalog.listed_clips(workspace, background):
            is_known = clip.item_id in items or clip.group_id in groups
            if not is_known and ours.isdisjoint(map(label_key, clip.labels)):
                clip_id = clip.clip_id
                while clip_id in clips:
                    clip_id = f"{background.name}/{clip_id}"
                clips[clip_id] = replace(clip, clip_id=clip_id, labels=())
    if backgrounds and len(clips) == before:
        raise InputError(
            f"Every background clip shares a label, an item or a group with {asked.parent}, "
            "so none can stand for other sounds."
        )
    mixed_in = [MixedIn(each.name, each.number) for each in sorted(set(backgrounds))]
    return catalog.save(workspace, asked, list(clips.values()), {"mixed_in": mixed_in})
