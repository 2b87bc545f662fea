"""Training a planned run: fit the model, choose its thresholds, save its folder and commit it.

Only `fit_and_save` loads torch, so copying or committing a run is quick.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from earmark.audio.specs import Embeddings
from earmark.datasets import catalog
from earmark.datasets.dropped_labels import warn_of_dropped_labels
from earmark.datasets.origin import marks_of
from earmark.errors import EarmarkError
from earmark.progress import Advance, counted, progress
from earmark.runs import card, selection
from earmark.runs.card import Card
from earmark.runs.catalog import TrainedRun, labels_of
from earmark.runs.training_plan import TrainingPlan
from earmark.workspace import Workspace, clock, versions
from earmark.workspace.keys import canonical
from earmark.workspace.rows.runs import Epoch, RunClip, RunPassage, Training
from earmark.workspace.tables import Rows, from_arrow
from earmark.workspace.versions import Version

if TYPE_CHECKING:
    from earmark.nn.clips import Labelled
    from earmark.nn.tagger import Tagger


@dataclass(frozen=True)
class LearningCurve:
    """The metrics of each epoch, and the epoch whose weights were kept."""

    epochs: Sequence[Epoch]
    best_epoch: int


def train(workspace: Workspace, plan: TrainingPlan, device: str) -> Version:
    inputs, clips = plan.request, counted(len(plan.train), "clip[s]")
    with progress(f"Training {inputs.name} on {clips} of {inputs.dataset}", 1) as advance:
        curve = fit_and_save(workspace, plan, device, advance)
    return commit(workspace, plan, curve)


def fit_and_save(
    workspace: Workspace, plan: TrainingPlan, device: str, advance: Advance
) -> LearningCurve:
    """Fit the model and write the run's folder, without committing it.

    An interrupted attempt resumes from its last finished epoch. The calls to `advance` sum to 1.
    """
    from earmark.metrics.ranking import mean_average_precision
    from earmark.nn import models, training
    from earmark.nn.clips import Labelled
    from earmark.nn.method import Diverged, Recipe

    settings, labels = plan.request.settings, plan.labels
    train_set, val_set = (
        Labelled(
            selection.features(workspace, clips, plan.spec),
            selection.targets(clips, labels),
            [clip.group_id for clip in clips],
        )
        for clips in (plan.train, plan.val)
    )
    encoder = plan.spec.encoder if isinstance(plan.spec, Embeddings) else None
    shape = card.shape_for(encoder)
    model = models.build(settings.model, len(labels), settings.pooling, settings.seed, **shape)
    hyperparameters = Recipe(
        **settings.model_dump(include={"epochs", "batch_size", "learning_rate", "seed"}),
        device=device,
        as_published=settings.recipe == "paper",
    )
    total_frames = settings.epochs * sum(train_set.clips.lengths)
    try:
        history = training.fit(
            model,
            train_set,
            val_set,
            hyperparameters,
            checkpoint=_checkpoint_path(workspace, plan),
            quality=mean_average_precision,
            advance=lambda frames: advance(frames / total_frames),
        )
    except Diverged as error:
        raise EarmarkError(str(error)) from None
    config = Card(
        settings=settings,
        labels=tuple(labels),
        thresholds=_detection_thresholds(model, val_set, plan.spec.frames_per_s, device),
        encoder=encoder,
        marks=marks_of(workspace, plan.request.dataset, plan.request.val),
    )
    card.write(workspace.root / plan.folder, config, model)
    return LearningCurve([Epoch(**asdict(epoch)) for epoch in history.epochs], history.best_epoch)


def _detection_thresholds(
    model: "Tagger", val: "Labelled", frames_per_s: float, device: str
) -> tuple[float, ...]:
    """One threshold for each label, chosen from the segment scores of the validation clips."""
    from earmark.metrics.thresholds import WINDOW_S, choose_thresholds
    from earmark.nn import scoring

    window_segments = round(WINDOW_S * frames_per_s / model.segment_hop)
    pooled = []
    for scores in scoring.score_segments(model, val.clips, device):
        if model.is_exclusive:  # A segment then counts only for its top label.
            scores = scores * (scores == scores.max(axis=1, keepdims=True))
        pooled.append(np.maximum.reduceat(scores, np.arange(0, len(scores), window_segments)))
    return tuple(choose_thresholds(val.targets, pooled).tolist())


def commit(workspace: Workspace, plan: TrainingPlan, curve: LearningCurve) -> Version:
    """Record a run whose folder has been written, and delete its checkpoint."""
    inputs, recipe = plan.request, canonical(plan.request.recipe)
    # A run that is trained again because its weights were deleted keeps its version number.
    same = versions.latest_if_made_from(workspace, "run", inputs.name, plan.key)
    version = same or versions.next_version(workspace, "run", inputs.name)
    origins = [catalog.provenance(workspace, dataset) for dataset in (inputs.dataset, inputs.val)]
    info = Training(
        model=inputs.settings.model,
        seed=inputs.settings.seed,
        recipe=recipe,
        val_dataset=inputs.val.name,
        val_version=inputs.val.number,
        best_epoch=curve.best_epoch,
        left_out=plan.left_out,
        folder=plan.folder,
        folds=origins[0].folds,
        simulated=any(origin.simulated for origin in origins),
        study=inputs.study,
        condition=inputs.condition,
        created_at=clock.now(),
    )
    tables: dict[str, Rows] = {
        "runs": [info],
        "epochs": curve.epochs,
        "run_clips": [
            RunClip(clip.clip_id, clip.split, clip.item_id, clip.group_id, clip.recording)
            for clip in (*plan.train, *plan.val)
        ],
        "run_passages": [RunPassage(span.id) for span in plan.train_spans],
    }
    owner = version.columns | inputs.dataset.columns
    workspace.store.commit(version.part_id, tables, owner, key=plan.key, recipe=recipe)
    _checkpoint_path(workspace, plan).unlink(missing_ok=True)
    warn_of_dropped_labels(workspace, version, labels_of)
    return version


def copy_run(workspace: Workspace, plan: TrainingPlan, identical: TrainedRun) -> Version:
    """Commit a copy of an identical run's weights, which training would only reproduce."""
    card.copy(identical.folder, workspace.root / plan.folder)
    epochs = workspace.store.read(workspace.store.listed()[identical.version.part_id], "epochs")
    curve = LearningCurve(from_arrow(Epoch, epochs), identical.training.best_epoch)
    return commit(workspace, plan, curve)


def _checkpoint_path(workspace: Workspace, plan: TrainingPlan) -> Path:
    return workspace.cache / "checkpoints" / Path(plan.folder).name


write_folder = fit_and_save  # SHIM
