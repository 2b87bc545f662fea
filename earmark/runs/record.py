"""Committing a run whose folder has been written."""

from collections.abc import Sequence

from earmark.datasets import catalog
from earmark.runs import card
from earmark.runs.catalog import Run
from earmark.runs.syllabus import Syllabus
from earmark.workspace import Workspace, clock, versions
from earmark.workspace.keys import canonical
from earmark.workspace.rows.runs import Epoch, RunClip, RunPassage, Training
from earmark.workspace.tables import Rows, from_arrow
from earmark.workspace.versions import Version


def commit(
    workspace: Workspace, syllabus: Syllabus, epochs: Sequence[Epoch], best_epoch: int
) -> Version:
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
        best_epoch=best_epoch,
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
        "epochs": epochs,
        "run_clips": [
            RunClip(clip.clip_id, clip.split, clip.item_id, clip.group_id, clip.recording)
            for clip in (*syllabus.train, *syllabus.val)
        ],
        "run_passages": [RunPassage(passage.id) for passage in syllabus.passages],
    }
    owner = version.columns | request.dataset.columns
    workspace.store.commit(version.part_id, tables, owner, key=syllabus.key, recipe=recipe)
    return version


def copy(workspace: Workspace, syllabus: Syllabus, twin: Run) -> Version:
    """Commit the weights that training would only arrive at again. Each run keeps its own."""
    card.copy(twin.folder, workspace.root / syllabus.folder)
    curves = workspace.store.read(workspace.store.listed()[twin.version.part_id], "epochs")
    return commit(workspace, syllabus, from_arrow(Epoch, curves), twin.training.best_epoch)
