"""Planning a run: its training and validation clips, labels and cache key. Needs no torch."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from earmark.audio.specs import Spec, spec_for
from earmark.datasets import catalog
from earmark.datasets.catalog import SettledClip
from earmark.datasets.passages import Passage, among
from earmark.errors import InputError
from earmark.known_models import MODELS
from earmark.runs import card, selection, verified_labels
from earmark.runs import catalog as runs
from earmark.runs.catalog import TrainedRun
from earmark.runs.leakage import LeakageFilter
from earmark.workspace import Workspace, versions
from earmark.workspace.keys import file_name, key_of
from earmark.workspace.settings import Train
from earmark.workspace.versions import Recipe, Version

_STAGE_VERSION = 1  # Raise it when the same inputs start to give another model.


@dataclass(frozen=True)
class TrainingInputs:
    name: str
    dataset: Version
    val: Version
    settings: Train
    tests: tuple[Version, ...] = ()
    """Further datasets that the run will be tested on. Their test audio is kept out of training."""
    only_items: frozenset[str] | None = None
    """Use only these items, so that all the runs of a study see the same ones."""
    study: str | None = None
    condition: str | None = None

    @property
    def recipe(self) -> Recipe:
        return {"dataset": self.dataset.name, "val": self.val.name, **self.settings.shaping}

    @property
    def all_datasets(self) -> list[Version]:
        return list(dict.fromkeys([self.dataset, self.val, *self.tests]))

    involved = all_datasets  # SHIM


@dataclass(frozen=True)
class TrainingPlan:
    """The clips that a run is trained and validated on, after filtering for data leakage."""

    request: TrainingInputs
    spec: Spec
    train: Sequence[SettledClip]
    val: Sequence[SettledClip]
    labels: Sequence[str]  # In the order of the model's outputs.
    untrained_labels: Sequence[str]  # The dataset's labels that have no usable training clip.
    left_out: int  # Training clips dropped because they share audio with held-out clips.
    overlap: int  # Training clips that share such audio, but are kept as the folds are official.
    val_left_out: int  # Validation clips dropped because they share audio with test clips.
    not_ready: int  # Training clips with no usable audio.
    compared: Mapping[Version, Sequence[Passage]]  # The plan is final once all are fingerprinted.
    train_spans: Sequence[Passage]  # The fingerprinted spans of the training clips.

    @cached_property
    def key(self) -> str:
        """The hash of everything that determines the weights."""
        clips = [selection.content_key(split, self.spec) for split in (self.train, self.val)]
        samples_by_group = MODELS[self.request.settings.model].samples_by_group
        # The groups affect the weights only if the trainer samples by them.
        groups = [clip.group_id for clip in self.train if samples_by_group]
        return key_of(_STAGE_VERSION, self.request.recipe, clips, *groups)

    @property
    def folder(self) -> str:
        """Relative to the workspace."""
        return f"runs/{file_name(self.request.name, self.key)}"

    def is_done(self, workspace: Workspace) -> bool:
        return self.version(workspace) is not None

    def version(self, workspace: Workspace) -> Version | None:
        """The run's latest version, if it was trained on exactly this and still has its weights."""
        same = versions.latest_if_made_from(workspace, "run", self.request.name, self.key)
        return same if card.is_whole(workspace.root / self.folder) else None

    def identical_run(self, workspace: Workspace) -> TrainedRun | None:
        """A run of another name with the same key, such as the baseline of another study."""
        for version, part in versions.history(workspace, "run").items():
            if part.key == self.key and version.name != self.request.name:
                with suppress(InputError):  # Its weights were deleted.
                    return runs.find(workspace, str(version))
        return None

    trained = version  # SHIM
    twin = identical_run  # SHIM


def validate(workspace: Workspace, inputs: TrainingInputs, replace: bool) -> None:
    """Check the run's name, the splits and the labels, before any audio is decoded."""
    versions.claim(workspace, "run", inputs.name, inputs.recipe, replace)
    clips = {d: catalog.settled_clips(workspace, d) for d in {inputs.dataset, inputs.val}}
    train = selection.in_split(inputs.dataset, clips[inputs.dataset], "train")
    _model_labels(inputs, train, selection.in_split(inputs.val, clips[inputs.val], "val"))


def plan_training(workspace: Workspace, inputs: TrainingInputs) -> TrainingPlan:
    leakage = LeakageFilter(workspace, inputs.dataset, inputs.val, inputs.tests)
    clips = leakage.clips[inputs.dataset]
    ready = selection.ready_in_split(inputs.dataset, clips, "train")
    candidates = selection.filter_items(ready, inputs.only_items)
    train = leakage.for_training(candidates)
    if not train.clips:
        raise InputError(
            f"Every training clip of {inputs.dataset} shares its item, group or audio with a "
            "validation or test clip, so none can be used."
        )
    ready_val = selection.ready_in_split(inputs.val, leakage.clips[inputs.val], "val")
    val = leakage.for_validation(selection.filter_items(ready_val, inputs.only_items))
    if not val.clips:
        raise InputError(
            f"Every validation clip of {inputs.val} shares its item, group or audio with a test "
            "clip, so none can be used."
        )
    val_clips = verified_labels.corrected(workspace, inputs.val, val.clips)
    labels = _model_labels(inputs, train.clips, val_clips)
    return TrainingPlan(
        inputs,
        spec_for(inputs.settings.model, inputs.settings.encoder, workspace.root),
        train.clips,
        val_clips,
        labels,
        untrained_labels=sorted(set(selection.unique_labels(clips)).difference(labels)),
        left_out=len(train.left_out),
        overlap=train.n_leaked_kept,
        val_left_out=len(val.left_out),
        not_ready=sum(clip.split == "train" for clip in clips) - len(ready),
        compared=leakage.to_fingerprint(candidates),
        train_spans=among(leakage.spans[inputs.dataset], train.clips),
    )


def _model_labels(
    inputs: TrainingInputs, train: Sequence[SettledClip], val: Sequence[SettledClip]
) -> list[str]:
    """The training clips' labels. The model needs enough of them, and validation at least one."""
    labels = selection.unique_labels(train)
    if 0 < len(labels) < MODELS[model := inputs.settings.model].fewest_labels:
        raise InputError(
            f"{model} chooses among labels, and {inputs.dataset} has only {len(labels)}. "
            "Use --model walnet."
        )
    if not selection.targets(val, labels).any():
        raise InputError(
            f"The training clips of {inputs.dataset} and the validation clips of {inputs.val} "
            "have no label in common."
        )
    return labels
