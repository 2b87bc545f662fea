"""Training a run on its syllabus, and committing it."""

from dataclasses import astuple

import numpy as np

from earmark.datasets import catalog
from earmark.errors import EarmarkError
from earmark.metrics.ranking import mean_average_precision
from earmark.metrics.thresholds import best_threshold
from earmark.nn import models, scoring, training
from earmark.nn.clips import Labelled
from earmark.nn.tagger import Tagger
from earmark.progress import progress
from earmark.runs import card, selection
from earmark.runs.card import Card
from earmark.runs.syllabus import Syllabus
from earmark.workspace import Workspace, clock, versions
from earmark.workspace.keys import canonical
from earmark.workspace.tables import Epoch, RunClip, Training
from earmark.workspace.versions import Version


def train(workspace: Workspace, syllabus: Syllabus, device: str) -> Version:
    """Train, resuming from the last finished epoch if an earlier try was cut short."""
    request, settings, labels = syllabus.request, syllabus.request.settings, syllabus.labels
    train_set, val_set = (
        Labelled(
            selection.features(workspace, clips, request.spec), selection.targets(clips, labels)
        )
        for clips in (syllabus.train, syllabus.val)
    )
    model = models.build(settings.model, len(labels), settings.pooling, settings.seed)
    recipe = training.Recipe(
        settings.epochs, settings.batch_size, settings.learning_rate, settings.seed, device
    )
    folder = workspace.root / syllabus.folder
    checkpoint = workspace.cache / "checkpoints" / folder.name

    frames = settings.epochs * sum(train_set.clips.lengths)
    title = f"Training {request.name} on {len(syllabus.train)} clips of {request.dataset}"
    with progress(title, frames) as advance:
        try:
            fit = training.fit(
                model,
                train_set,
                val_set,
                recipe,
                checkpoint=checkpoint,
                quality=mean_average_precision,
                advance=advance,
            )
        except training.Diverged as error:
            raise EarmarkError(str(error)) from None
    thresholds = _thresholds(model, val_set, device)
    card.write(folder, Card(settings=settings, labels=tuple(labels), thresholds=thresholds), model)
    version = _commit(workspace, syllabus, fit)
    checkpoint.unlink(missing_ok=True)
    return version


def _thresholds(model: Tagger, val: Labelled, device: str) -> tuple[float, ...]:
    peaks = np.stack([s.max(axis=0) for s in scoring.score_segments(model, val.clips, device)])
    return tuple(map(best_threshold, val.targets.T, peaks.T))


def _commit(workspace: Workspace, syllabus: Syllabus, fit: training.Fit) -> Version:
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
        best_epoch=fit.best_epoch,
        left_out=syllabus.left_out,
        folder=syllabus.folder,
        folds=origins[0].folds,
        simulated=any(origin.simulated for origin in origins),
        study=request.study,
        condition=request.condition,
        created_at=clock.now(),
    )
    tables = {
        "runs": [run],
        "epochs": [Epoch(*astuple(epoch)) for epoch in fit.epochs],
        "run_clips": [
            RunClip(clip.clip_id, clip.split, clip.item_id, clip.group_id, clip.recording)
            for clip in (*syllabus.train, *syllabus.val)
        ],
    }
    owner = version.columns | request.dataset.columns
    workspace.store.commit(version.part_id, tables, owner, key=syllabus.key, recipe=recipe)
    return version
