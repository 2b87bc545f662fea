"""Committing a run whose folder has been written."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from earmark.datasets import catalog
from earmark.datasets.dropped_labels import warn_of_dropped_labels
from earmark.runs import card
from earmark.runs.catalog import Run, labels_of
from earmark.runs.syllabus import Syllabus
from earmark.workspace import Workspace, clock, versions
from earmark.workspace.keys import canonical
from earmark.workspace.rows.runs import Epoch, RunClip, RunPassage, Training
from earmark.workspace.tables import Rows, from_arrow
from earmark.workspace.versions import Version


@dataclass(frozen=True)
class Course:
    """How a training went."""

    epochs: Sequence[Epoch]
    best_epoch: int


def checkpoint_of(workspace: Workspace, syllabus: Syllabus) -> Path:
    return workspace.cache / "checkpoints" / Path(syllabus.folder).name


def commit(workspace: Workspace, syllabus: Syllabus, course: Course) -> Version:
    request, recipe = syllabus.request, canonical(syllabus.request.recipe)
    # A run whose weights were deleted is made again under its own number.
    same = versions.latest_if_made_from(workspace, "run", request.name, syllabus.key)
    version = same or versions.next_version(workspace, "run", request.name)
    origins = [catalog.provenance(workspace, dataset) for dataset in (request.dataset, request.val)]
    run = Training(
        model=request.settings.model,
        seed=request.settings.seed,
        recipe=recipe,
        val_dataset=request.val.name,
        val_version=request.val.number,
        best_epoch=course.best_epoch,
        left_out=syllabus.left_out,
        folder=syllabus.folder,
        folds=origins[0].folds,
        simulated=any(origin.simulated for origin in origins),
        study=request.study,
        condition=request.condition,
        created_at=clock.now(),
    )
    tables: dict[str, Rows] = {
        "runs": [run],
        "epochs": course.epochs,
        "run_clips": [
            RunClip(clip.clip_id, clip.split, clip.item_id, clip.group_id, clip.recording)
            for clip in (*syllabus.train, *syllabus.val)
        ],
        "run_passages": [RunPassage(passage.id) for passage in syllabus.passages],
    }
    owner = version.columns | request.dataset.columns
    workspace.store.commit(version.part_id, tables, owner, key=syllabus.key, recipe=recipe)
    checkpoint_of(workspace, syllabus).unlink(missing_ok=True)
    warn_of_dropped_labels(workspace, version, labels_of)
    return version


def copy(workspace: Workspace, syllabus: Syllabus, twin: Run) -> Version:
    """Commit the weights that training would only arrive at again. Each run keeps its own."""
    card.copy(twin.folder, workspace.root / syllabus.folder)
    curves = workspace.store.read(workspace.store.listed()[twin.version.part_id], "epochs")
    return commit(workspace, syllabus, Course(from_arrow(Epoch, curves), twin.training.best_epoch))
