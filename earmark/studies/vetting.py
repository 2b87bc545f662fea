"""What can be refused from a study's lists alone, before anything is fetched or trained."""

from collections.abc import Sequence
from random import Random

from earmark.datasets import catalog, corruption
from earmark.errors import InputError
from earmark.runs import selection
from earmark.studies.design import Study
from earmark.workspace import Workspace
from earmark.workspace.rows.datasets import SPLITS, Split
from earmark.workspace.versions import Version


def vet(workspace: Workspace, study: Study, may_fetch: bool) -> None:
    if study.kind == "wild" and len(study.inputs) == 1:
        raise InputError("The wild study compares two different datasets.")
    for dataset in study.inputs:
        splits = SPLITS if dataset == study.dataset else SPLITS[:1]
        require_audio(workspace, dataset, splits, may_fetch)

    training = [c for c in catalog.listed_clips(workspace, study.dataset) if c.split == "train"]
    if study.kind == "density":
        if all(clip.start_s == 0 and clip.end_s is None for clip in training):
            raise InputError(
                f"The training clips of {study.dataset} are whole items, and cannot be widened. "
                "The density study needs clips with a start and an end inside longer recordings."
            )
    elif rate := study.conditions[-1].rate:  # If the highest rate is impossible, say so now.
        corruption.move_labels([clip.labels for clip in training], rate, Random(study.seeds[0]))


def require_audio(
    workspace: Workspace, dataset: Version, splits: Sequence[Split], may_fetch: bool
) -> None:
    clips = catalog.settled_clips(workspace, dataset)
    for split in splits:
        in_split = selection.listed(dataset, clips, split)
        if not may_fetch and all(c.status == "pending" and not c.local_path for c in in_split):
            raise InputError(
                f"The {split} split of {dataset} has no audio yet. Add --fetch to download "
                "it, or --dry-run to see what that takes."
            )
