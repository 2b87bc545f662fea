"""Training a run on its syllabus, and committing it."""

from dataclasses import asdict

import numpy as np

from earmark.audio.specs import Embeddings
from earmark.datasets.origin import marks_of
from earmark.errors import EarmarkError
from earmark.metrics.ranking import mean_average_precision
from earmark.metrics.thresholds import STRETCH_S, choose
from earmark.nn import models, scoring, training
from earmark.nn.clips import Labelled
from earmark.nn.method import Diverged, Recipe
from earmark.nn.tagger import Tagger
from earmark.progress import Advance, counted, progress
from earmark.runs import card, record, selection
from earmark.runs.card import Card
from earmark.runs.syllabus import Syllabus
from earmark.workspace import Workspace
from earmark.workspace.rows.runs import Epoch
from earmark.workspace.versions import Version


def train(workspace: Workspace, syllabus: Syllabus, device: str) -> Version:
    request, clips = syllabus.request, counted(len(syllabus.train), "clip[s]")
    with progress(f"Training {request.name} on {clips} of {request.dataset}", 1) as advance:
        course = write_folder(workspace, syllabus, device, advance)
    return record.commit(workspace, syllabus, course)


def write_folder(
    workspace: Workspace, syllabus: Syllabus, device: str, advance: Advance
) -> record.Course:
    """Train, from the last finished epoch if an earlier try was cut short. Progress sums to 1."""
    settings, labels = syllabus.request.settings, syllabus.labels
    train_set, val_set = (
        Labelled(
            selection.features(workspace, clips, syllabus.spec),
            selection.targets(clips, labels),
            [clip.group_id for clip in clips],
        )
        for clips in (syllabus.train, syllabus.val)
    )
    encoder = syllabus.spec.encoder if isinstance(syllabus.spec, Embeddings) else None
    shape = card.shape_for(encoder)
    model = models.build(settings.model, len(labels), settings.pooling, settings.seed, **shape)
    recipe = Recipe(
        **settings.model_dump(include={"epochs", "batch_size", "learning_rate", "seed"}),
        device=device,
        as_published=settings.recipe == "paper",
    )
    frames = settings.epochs * sum(train_set.clips.lengths)
    try:
        fit = training.fit(
            model,
            train_set,
            val_set,
            recipe,
            checkpoint=record.checkpoint_of(workspace, syllabus),
            quality=mean_average_precision,
            advance=lambda done: advance(done / frames),
        )
    except Diverged as error:
        raise EarmarkError(str(error)) from None
    thresholds = _thresholds(model, val_set, syllabus.spec.frames_per_s, device)
    its_card = Card(
        settings=settings,
        labels=tuple(labels),
        thresholds=thresholds,
        encoder=encoder,
        marks=marks_of(workspace, syllabus.request.dataset, syllabus.request.val),
    )
    card.write(workspace.root / syllabus.folder, its_card, model)
    return record.Course([Epoch(**asdict(epoch)) for epoch in fit.epochs], fit.best_epoch)


def _thresholds(
    model: Tagger, val: Labelled, frames_per_s: float, device: str
) -> tuple[float, ...]:
    stretch = round(STRETCH_S * frames_per_s / model.segment_hop)
    stretches = []
    for scores in scoring.score_segments(model, val.clips, device):
        if model.is_exclusive:  # A segment then counts for its best label alone.
            scores = scores * (scores == scores.max(axis=1, keepdims=True))
        stretches.append(np.maximum.reduceat(scores, np.arange(0, len(scores), stretch)))
    return tuple(choose(val.targets, stretches).tolist())
