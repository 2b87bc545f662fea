"""Planning a run: its training and validation clips, labels and cache key. Needs no torch."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from earmark.audio.specs import FeatureSpec, spec_for
from earmark.datasets import catalog
from earmark.datasets.overlap import FingerprintSpan, spans_of
from earmark.errors import InputError
from earmark.nn.registry import model_spec, takes_encoder
from earmark.runs import answers, model_source, saved_model, selection, verified_labels
from earmark.runs import catalog as runs
from earmark.runs.catalog import TrainedRun
from earmark.runs.leakage import LeakageFilter
from earmark.runs.model_source import ModelSource
from earmark.runs.probe_clips import PROBE_VERSION, ProbeClips, cleaned_from, is_an_experiment
from earmark.runs.teaching_plan import TeachingPlan, run_folder, taught_key
from earmark.workspace import WorkspaceDir, versions
from earmark.workspace.keys import key_of
from earmark.workspace.schemas.datasets import ResolvedClip
from earmark.workspace.schemas.teaching import Answer
from earmark.workspace.settings import TrainSettings
from earmark.workspace.versions import Recipe, Version

_STAGE_VERSION = 1  # Raise it when the same inputs start to give another model.


@dataclass(frozen=True)
class TrainingInputs:
    name: str
    dataset: Version
    val: Version
    settings: TrainSettings
    tests: tuple[Version, ...] = ()
    """Further datasets that the run will be tested on. Their test audio is kept out of training."""
    only_items: frozenset[str] | None = None
    """Use only these items, so that all the runs of a study see the same ones."""
    study: str | None = None
    condition: str | None = None
    source: ModelSource | None = None
    """A user's own model as a study read it, so that an edit cannot reach only its later runs."""

    def find_source(self, workspace: WorkspaceDir) -> ModelSource | None:
        return self.source or model_source.find(self.settings, workspace.root)

    @property
    def recipe(self) -> Recipe:
        return {"dataset": self.dataset.name, "val": self.val.name, **self.settings.run_params}

    @property
    def all_datasets(self) -> list[Version]:
        return list(dict.fromkeys([self.dataset, self.val, *self.tests]))


@dataclass(frozen=True)
class TrainingPlan:
    """The clips that a run is trained and validated on, after filtering for data leakage."""

    inputs: TrainingInputs
    spec: FeatureSpec
    train: Sequence[ResolvedClip]
    val: Sequence[ResolvedClip]
    labels: Sequence[str]  # In the order of the model's outputs.
    untrained_labels: Sequence[str]  # The dataset's labels that have no usable training clip.
    n_leaked_dropped: int  # Training clips dropped because they share audio with held-out clips.
    n_leaked_kept: int  # Those that share such audio, but are kept as the folds are official.
    n_val_leaked_dropped: int  # Validation clips dropped because they share audio with test clips.
    n_not_ready: int  # Training clips with no usable audio.
    # The plan is final once all of these are fingerprinted.
    to_fingerprint: Mapping[Version, Sequence[FingerprintSpan]]
    train_spans: Sequence[FingerprintSpan]  # The fingerprinted spans of the training clips.
    source: ModelSource | None = None  # The code of a user's own model.
    probe: ProbeClips | None = None
    answers: Sequence[Answer] = ()  # The user's, which the trained model is then taught.
    n_lost_answers: int = 0  # Left out, because their audio was deleted.

    @property
    def train_audio(self) -> Sequence[ResolvedClip]:
        """The training clips whose features are read."""
        return self.probe.train if self.probe else self.train

    @property
    def key(self) -> str:
        """The hash of everything that determines the weights."""
        return taught_key(self.untaught_key, self.answers)

    @cached_property
    def untaught_key(self) -> str:
        clips = [selection.content_key(split, self.spec) for split in (self.train, self.val)]
        samples_by_group = model_spec(self.inputs.settings.model).samples_by_group
        # The groups affect the weights only if the trainer samples by them.
        groups = [clip.group_id for clip in self.train if samples_by_group]
        code = [self.source.digest] if self.source else []
        return key_of(_STAGE_VERSION, self.inputs.recipe, clips, *groups, *code, *self._probe_key)

    @property
    def _probe_key(self) -> list[object]:
        if not (probe := self.probe):
            return []
        groups = [clip.group_id for clip in (*probe.train, *self.val)]
        decided = (
            probe.rejected,
            probe.heard,
            sorted(probe.spans.items()),
            probe.learns_from_val,
        )
        audio = selection.content_key(probe.train, self.spec)
        return [PROBE_VERSION, audio, groups, decided, self.inputs.settings.false_alarms_per_hour]

    @property
    def folder(self) -> str:
        """Relative to the workspace."""
        return run_folder(self.inputs.name, self.key)

    def is_done(self, workspace: WorkspaceDir) -> bool:
        """Whether the run's latest version was trained on exactly this, and has its weights."""
        same = versions.latest_with_key(workspace, "run", self.inputs.name, self.key)
        return bool(same) and saved_model.is_complete(workspace.root / self.folder)

    def version(self, workspace: WorkspaceDir) -> Version:
        """The version that was trained, once `is_done`."""
        history = versions.history(workspace, "run", self.inputs.name)
        return max(version for version, part in history.items() if part.key == self.key)

    def teaching_only(self, workspace: WorkspaceDir) -> TeachingPlan | None:
        """What is left to do if only the answers have changed since the latest version."""
        with suppress(InputError):  # There is none, or its weights were deleted.
            latest = runs.find(workspace, self.inputs.name)
            is_whole = saved_model.can_fine_tune(latest.folder) or not self.probe
            if latest.untaught_key == self.untaught_key and is_whole:
                return TeachingPlan(latest, self.answers, self.n_lost_answers)
        return None

    def identical_run(self, workspace: WorkspaceDir) -> TrainedRun | None:
        """A run of another name with the same key, such as the baseline of another study."""
        for version, part in versions.history(workspace, "run").items():
            if part.key == self.key and version.name != self.inputs.name:
                with suppress(InputError):  # Its weights were deleted.
                    return runs.find(workspace, str(version))
        return None


def validate(workspace: WorkspaceDir, inputs: TrainingInputs, may_replace: bool) -> None:
    """Check the run's name, the splits and the labels, before any audio is decoded."""
    versions.check_name_available(workspace, "run", inputs.name, inputs.recipe, may_replace)
    inputs.find_source(workspace)
    clips = {d: catalog.load_clips(workspace, d) for d in {inputs.dataset, inputs.val}}
    train = selection.in_split(inputs.dataset, clips[inputs.dataset], "train")
    _model_labels(inputs, train, selection.in_split(inputs.val, clips[inputs.val], "val"))


def plan_training(workspace: WorkspaceDir, inputs: TrainingInputs) -> TrainingPlan:
    leakage = LeakageFilter(workspace, inputs.dataset, inputs.val, inputs.tests)
    clips = leakage.clips[inputs.dataset]
    ready = selection.ready_in_split(inputs.dataset, clips, "train")
    candidates = selection.filter_items(ready, inputs.only_items)
    train = leakage.for_training(candidates)
    if not train.clips:
        raise InputError(
            f"Every training clip of {inputs.dataset} shares its item, group or audio with a "
            "validation or test clip, so none can be used without data leakage."
        )
    ready_val = selection.ready_in_split(inputs.val, leakage.clips[inputs.val], "val")
    val = leakage.for_validation(selection.filter_items(ready_val, inputs.only_items))
    if not val.clips:
        raise InputError(
            f"Every validation clip of {inputs.val} shares its item, group or audio with a test "
            "clip, so none can be used without data leakage."
        )
    val_clips = verified_labels.corrected(workspace, inputs.val, val.clips)
    labels = _model_labels(inputs, train.clips, val_clips)
    if source := inputs.find_source(workspace):
        model_source.remember_as_allowed(source)
    given = [] if inputs.study else answers.current(workspace, inputs.name)
    usable = answers.with_audio(workspace, given)
    plan = TrainingPlan(
        inputs,
        spec_for(inputs.settings.model, inputs.settings.encoder, workspace.root),
        train.clips,
        val_clips,
        labels,
        untrained_labels=sorted(set(selection.unique_labels(clips)).difference(labels)),
        n_leaked_dropped=len(train.dropped),
        n_leaked_kept=train.n_leaked_kept,
        n_val_leaked_dropped=len(val.dropped),
        n_not_ready=sum(clip.split == "train" for clip in clips) - len(ready),
        to_fingerprint=leakage.to_fingerprint(candidates),
        train_spans=spans_of(leakage.spans[inputs.dataset], train.clips),
        source=source,
        answers=usable,
        n_lost_answers=len(given) - len(usable),
    )
    return _for_probe(workspace, plan, leakage) if takes_encoder(inputs.settings.model) else plan


def _for_probe(workspace: WorkspaceDir, plan: TrainingPlan, leakage: LeakageFilter) -> TrainingPlan:
    """Add the further clips that a probe learns from, filtered for leakage like the others."""
    inputs = plan.inputs
    learns_from_val = not (inputs.study or is_an_experiment(workspace, inputs.dataset))
    spans = [*plan.train_spans, *spans_of(leakage.spans[inputs.val], plan.val) * learns_from_val]
    if not (parent := cleaned_from(workspace, inputs.dataset)):
        return replace(plan, probe=ProbeClips(plan.train, learns_from_val), train_spans=spans)
    leakage = LeakageFilter(workspace, parent, inputs.val, (inputs.dataset, *inputs.tests))
    ready = selection.ready_in_split(parent, leakage.clips[parent], "train")
    candidates = selection.filter_items(ready, inputs.only_items)
    whole = leakage.for_training(candidates).clips
    needed = [*plan.to_fingerprint.get(parent, ()), *leakage.to_fingerprint(candidates)[parent]]
    spans += spans_of(leakage.spans[parent], whole)
    return replace(
        plan,
        probe=ProbeClips.before_cleaning(workspace, inputs.dataset, whole, learns_from_val),
        to_fingerprint={**plan.to_fingerprint, parent: needed},
        train_spans=list({span.id: span for span in spans}.values()),
    )


def _model_labels(
    inputs: TrainingInputs, train: Sequence[ResolvedClip], val: Sequence[ResolvedClip]
) -> list[str]:
    """The training clips' labels. The model needs enough of them, and validation at least one."""
    labels = selection.unique_labels(train)
    if 0 < len(labels) < model_spec(model := inputs.settings.model).fewest_labels:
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
