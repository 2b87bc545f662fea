"""Window expansion: the same labels on more audio, which lowers their density.

Only the padding is stored. The `clip_versions` view turns it into a window, and so settles
each one as soon as the item's duration is known.
"""

import math
from dataclasses import replace

from earmark.datasets import catalog
from earmark.datasets.catalog import Draft
from earmark.errors import InputError
from earmark.workspace import Workspace
from earmark.workspace.versions import Version


def draft(parent: Version, pad_s: float, name: str) -> Draft:
    if not 0 <= pad_s < math.inf:
        raise InputError(f"--pad is {pad_s:g}. It should be a number of seconds, 0 or more.")
    return Draft(name, {"made_by": "expand", "parent": parent.name, "pad_s": float(pad_s)}, parent)


def expand(workspace: Workspace, asked: Draft) -> Version:
    assert asked.parent is not None
    clips = [
        replace(clip, pad_s=clip.pad_s + asked.recipe["pad_s"]) if clip.split == "train" else clip
        for clip in catalog.listed_clips(workspace, asked.parent)
    ]
    if not any(clip.split == "train" for clip in clips):
        raise InputError(f"{asked.parent} has no training clips to widen.")
    return catalog.save(workspace, asked, clips)
