"""Training a planned run: fit the model, choose its thresholds, save its folder and commit it.

Only `fit_and_save` loads torch, so copying or committing a run is quick.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from earmark.audio.specs import EmbeddingSpec
from earmark.datasets import catalog
from earmark.datasets.catalog import provenance_marks, warn_of_dropped_labels
from earmark.errors import EarmarkError, InputError
from earmark.metrics.operating_curves import OperatingCurve, index_for, threshold_at
from earmark.progress import ProgressCallback, pluralise, progress
from earmark.runs import saved_model, selection
from earmark.runs.catalog import TrainedRun, labels_of, run_clips
from earmark.runs.saved_model import ModelConfig
from earmark.runs.teaching_plan import TeachingPlan
from earmark.runs.training_plan import TrainingPlan
from earmark.workspace import WorkspaceDir, clock, versions
from earmark.workspace.keys import canonical_json
from earmark.workspace.schemas import Rows, from_arrow
from earmark.workspace.schemas.datasets import ResolvedClip, Split
from earmark.workspace.schemas.runs import EpochRow, OperatingPoint, RunClip, RunInfo, RunSpan
from earmark.workspace.schemas.teaching import Answer, AnswerScore
from earmark.workspace.versions import Version

if TYPE_CHECKING:
    from earmark.nn.clips import LabelledClips
    from earmark.nn.models import Tagger
    from earmark.nn.trainers import TrainConfig

_ANSWERED = "answers:"  # Starts the ids that stand for the recordings of answers.


@dataclass(frozen=True)
class TrainingResult:
    """The metrics of each epoch, the epoch whose weights were kept, and the test on answers."""

    epochs: Sequence[EpochRow]
    best_epoch: int
    answer_scores: Sequence[AnswerScore] = ()


def train(workspace: WorkspaceDir, plan: TrainingPlan, device: str) -> Version:
    inputs, clips = plan.inputs, pluralise(len(plan.train), "clip[s]")
    with progress(f"Training {inputs.name} on {clips} of {inputs.dataset}", 1) as advance:
        result = fit_and_save(workspace, plan, device, advance)
    return commit(workspace, plan, result)


def fit_and_save(
    workspace: WorkspaceDir, plan: TrainingPlan, device: str, advance: ProgressCallback
) -> TrainingResult:
    """Fit the model and write the run's folder, without committing it.

    An interrupted attempt resumes from its last finished epoch, or for the probe starts over. The
    calls to `advance` sum to 1.
    """
    from earmark.nn.trainers import DivergedError, TrainConfig
    from earmark.runs import teaching, teaching_state

    settings, labels = plan.inputs.settings, plan.labels
    encoder = plan.spec.encoder if isinstance(plan.spec, EmbeddingSpec) else None
    model = saved_model.new_model(settings, len(labels), encoder, plan.source)
    hyperparameters = TrainConfig(
        **settings.model_dump(include={"epochs", "batch_size", "learning_rate", "seed"}),
        device=device,
        as_published=settings.recipe == "paper",
    )
    curves: Sequence[OperatingCurve] = ()
    folder, replay = workspace.root / plan.folder, None
    try:
        if plan.probe:
            from earmark.runs.probe_training import train_probe

            epochs, curves, replay = train_probe(workspace, plan, model, hyperparameters, advance)
            result = TrainingResult(epochs, best_epoch=len(epochs))
            threshold = threshold_at(index_for(curves, settings.false_alarms_per_hour))
            thresholds = (threshold,) * len(labels)
        else:
            result, thresholds = _fit_network(workspace, plan, model, hyperparameters, advance)
    except DivergedError as error:
        raise EarmarkError(str(error)) from None
    config = ModelConfig(
        settings=settings,
        labels=tuple(labels),
        thresholds=thresholds,
        encoder=encoder,
        marks=provenance_marks(workspace, plan.inputs.dataset, plan.inputs.val),
        source_digest=plan.source.digest if plan.source else None,
        curves=tuple(curves),
    )
    if replay:
        teaching_state.write(folder, model, replay)
    untaught = teaching.UntaughtModel(plan.inputs.name, plan.untaught_key, config, model, replay)
    config, answer_scores = teaching.teach(workspace, untaught, plan.answers, device)
    saved_model.write(folder, config, model, plan.source)
    return replace(result, answer_scores=answer_scores)


def teach(workspace: WorkspaceDir, plan: TeachingPlan, device: str) -> Version:
    """Make a new version from a stored one's untaught model. It reads no audio of the dataset."""
    from earmark.runs import teaching, teaching_state

    base, folder = plan.base, workspace.root / plan.folder
    name, config = base.version.name, base.config.before_teaching()
    model = saved_model.load_model(base.folder)
    replay = teaching_state.restore(base.folder, model)
    if base.config.untaught and base.config.untaught.is_fine_tuned and not replay:
        raise InputError(f"{base.folder / saved_model.TEACHING} is missing. Train the run again.")
    untaught = teaching.UntaughtModel(name, base.untaught_key, config, model, replay)
    config, answer_scores = teaching.teach(workspace, untaught, plan.answers, device)
    source = saved_model.read_source(base.folder, config) if config.source_digest else None
    saved_model.copy_teaching_state(base.folder, folder)
    saved_model.write(folder, config, model, source)

    store = workspace.store
    part = store.manifest_parts()[base.version.part_id]
    clips = [c for c in run_clips(workspace, base) if not c.clip_id.startswith(_ANSWERED)]
    info = replace(base.info, folder=plan.folder, created_at=clock.now())
    tables = _run_tables(workspace, info, clips, plan.answers, answer_scores)
    tables |= {t: store.read(part, t) for t in ("epochs", "run_passages") if t in part.files}
    [trained_on] = store.read(part, "runs").select(["dataset", "version"]).to_pylist()
    version = _version_to_commit(workspace, name, plan.key)
    owner = version.columns | trained_on
    store.commit(version.part_id, tables, owner, key=plan.key, recipe=part.recipe)
    return version


def _fit_network(
    workspace: WorkspaceDir,
    plan: TrainingPlan,
    model: "Tagger",
    config: "TrainConfig",
    advance: ProgressCallback,
) -> tuple[TrainingResult, tuple[float, ...]]:
    """Train on clip labels. The validation clips choose the epoch, and then the thresholds."""
    from earmark.metrics.ranking import mean_average_precision
    from earmark.nn import training
    from earmark.nn.clips import LabelledClips

    train_set, val_set = (
        LabelledClips(
            selection.features(workspace, clips, plan.spec),
            selection.targets(clips, plan.labels),
            [clip.group_id for clip in clips],
        )
        for clips in (plan.train, plan.val)
    )
    total_frames = config.epochs * sum(train_set.clips.lengths)
    fit = training.fit(
        model,
        train_set,
        val_set,
        config,
        checkpoint=_checkpoint_path(workspace, plan),
        quality=mean_average_precision,
        advance=lambda frames: advance(frames / total_frames),
    )
    result = TrainingResult([EpochRow(**asdict(epoch)) for epoch in fit.epochs], fit.best_epoch)
    return result, _detection_thresholds(model, val_set, plan.spec.frames_per_s, config.device)


def _detection_thresholds(
    model: "Tagger", val: "LabelledClips", frames_per_s: float, device: str
) -> tuple[float, ...]:
    """One threshold for each label, chosen from the segment scores of the validation clips."""
    from earmark.metrics.thresholds import WINDOW_S, choose_thresholds
    from earmark.runs.detector import detectable_scores

    window_segments = max(1, round(WINDOW_S * frames_per_s / model.segment_hop))
    pooled = [
        np.maximum.reduceat(scores, np.arange(0, len(scores), window_segments))
        for scores in detectable_scores(model, val.clips, device)
    ]
    return tuple(choose_thresholds(val.targets, pooled).tolist())


def commit(workspace: WorkspaceDir, plan: TrainingPlan, result: TrainingResult) -> Version:
    """Record a run whose folder has been written, and delete its checkpoint."""
    inputs, recipe = plan.inputs, canonical_json(plan.inputs.recipe)
    version = _version_to_commit(workspace, inputs.name, plan.key)
    origins = [catalog.provenance(workspace, dataset) for dataset in (inputs.dataset, inputs.val)]
    info = RunInfo(
        model=inputs.settings.model,
        seed=inputs.settings.seed,
        recipe=recipe,
        val_dataset=inputs.val.name,
        val_version=inputs.val.number,
        best_epoch=result.best_epoch,
        left_out=plan.n_leaked_dropped,
        folder=plan.folder,
        folds=origins[0].folds,
        simulated=any(origin.simulated for origin in origins),
        study=inputs.study,
        condition=inputs.condition,
        created_at=clock.now(),
    )
    tables = _run_tables(workspace, info, _run_clips(plan), plan.answers, result.answer_scores)
    tables["epochs"] = result.epochs
    tables["run_passages"] = [RunSpan(span.id) for span in plan.train_spans]
    owner = version.columns | inputs.dataset.columns
    workspace.store.commit(version.part_id, tables, owner, key=plan.key, recipe=recipe)
    _checkpoint_path(workspace, plan).unlink(missing_ok=True)
    warn_of_dropped_labels(workspace, version, labels_of)
    return version


def _version_to_commit(workspace: WorkspaceDir, name: str, key: str) -> Version:
    """A run that is made again because its weights were deleted keeps its version number."""
    same = versions.latest_with_key(workspace, "run", name, key)
    return same or versions.next_version(workspace, "run", name)


def _run_tables(
    workspace: WorkspaceDir,
    info: RunInfo,
    clips: Sequence[RunClip],
    answers: Sequence[Answer],
    answer_scores: Sequence[AnswerScore],
) -> dict[str, Rows]:
    """The tables that depend on teaching. A probe's operating points hold only before it."""
    tables: dict[str, Rows] = {
        "runs": [info],
        "run_clips": [*clips, *_answered_recordings(answers)],
    }
    if answer_scores:
        tables["answer_scores"] = answer_scores
    elif (config := saved_model.read(workspace.root / info.folder)).curves:
        tables["operating_points"] = _operating_points(config)
    return tables


def _answered_recordings(answers: Sequence[Answer]) -> list[RunClip]:
    """So that a test clip from one of these is known to be no fair test."""
    ids = {answer.recording: f"{_ANSWERED}{answer.recording}" for answer in answers}
    return [
        RunClip(its_id, "train", its_id, its_id, recording) for recording, its_id in ids.items()
    ]


def _operating_points(config: ModelConfig) -> list[OperatingPoint]:
    target = config.settings.false_alarms_per_hour
    index = index_for(config.curves, target)
    return [
        OperatingPoint(
            label=label,
            threshold=threshold_at(index),
            recall=curve.recall[index],
            false_alarms_per_hour=curve.false_alarms_per_hour[index],
            target_per_hour=target,
            positive_groups=curve.positive_groups,
            negative_hours=curve.negative_hours,
        )
        for label, curve in zip(config.labels, config.curves, strict=True)
    ]


def _run_clips(plan: TrainingPlan) -> list[RunClip]:
    """Every clip whose audio the run has used. One that it learnt from counts as "train"."""
    recordings = {clip.recording for clip in plan.train}
    further = [clip for clip in plan.train_audio if clip.recording not in recordings]
    val: Split = "train" if plan.probe and plan.probe.learns_from_val else "val"
    splits: dict[Split, list[ResolvedClip]] = {"train": [*plan.train, *further], "val": []}
    splits[val] += plan.val
    return [
        RunClip(clip.clip_id, split, clip.item_id, clip.group_id, clip.recording)
        for split, clips in splits.items()
        for clip in clips
    ]


def copy_run(workspace: WorkspaceDir, plan: TrainingPlan, identical: TrainedRun) -> Version:
    """Commit a copy of an identical run's weights, which training would only reproduce."""
    saved_model.copy_teaching_state(identical.folder, workspace.root / plan.folder)
    saved_model.copy(identical.folder, workspace.root / plan.folder)
    epochs = workspace.store.read(
        workspace.store.manifest_parts()[identical.version.part_id], "epochs"
    )
    result = TrainingResult(from_arrow(EpochRow, epochs), identical.info.best_epoch)
    return commit(workspace, plan, result)


def _checkpoint_path(workspace: WorkspaceDir, plan: TrainingPlan) -> Path:
    return workspace.cache / "checkpoints" / Path(plan.folder).name
