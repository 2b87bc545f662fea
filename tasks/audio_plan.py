"""Which audio a flow's later stages will read, so that `resample` and `logmel` prepare just that.

A stage whose output is up to date reads none. So after the cache has been deleted, only the
features of the work that is left are computed again.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from typing import Concatenate, ParamSpec, TypeVar

from earmark.audio import features
from earmark.audio.specs import FeatureSpec, spec_for
from earmark.curation import audit_plan, clean, dedup
from earmark.curation.fingerprint import SPEC as FINGERPRINT_SPEC
from earmark.datasets import catalog
from earmark.datasets.overlap import FingerprintSpan, fingerprint_spans
from earmark.errors import InputError
from earmark.orchestration.jobs import Job, StaleInputError, StaleOutput
from earmark.runs import catalog as runs
from earmark.runs import comparison, comparison_plan, detection, training_plan
from earmark.runs.comparison_plan import ComparisonInputs
from earmark.runs.detection import DetectionInputs
from earmark.runs.evaluation_plan import EvaluationSet
from earmark.runs.training_plan import TrainingInputs
from earmark.workspace.schemas.datasets import ResolvedClip
from earmark.workspace.versions import Version

P = ParamSpec("P")
T = TypeVar("T")


def _optional(
    add: Callable[Concatenate["AudioPlan", P], T],
) -> Callable[Concatenate["AudioPlan", P], T | None]:
    """Skip the method in a dry run, where each stage checks its own output.

    An `InputError` is ignored too. The stage raises it later, so the failure shows on that stage.
    """

    def add_if_needed(plan: "AudioPlan", /, *args: P.args, **kwargs: P.kwargs) -> T | None:
        with suppress(InputError):
            return None if plan._job.dry_run else add(plan, *args, **kwargs)
        return None

    return add_if_needed


class AudioPlan:
    """The clips that need features, and the spans that need fingerprints.

    A flow adds each of its stages that reads audio. This is no dataclass, so that Prefect does not
    search its clips for task results.
    """

    def __init__(self, job: Job) -> None:
        self._job, self._workspace = job, job.workspace
        self.clips: dict[FeatureSpec, dict[tuple[str, float, float], tuple[str, ResolvedClip]]]
        self.clips = defaultdict(dict)
        """Each distinct window of audio, with the first dataset that asked for it."""
        self.spans: dict[str, tuple[str, FingerprintSpan]] = {}
        """By their ids, likewise."""

    def add_features(
        self, dataset: Version, spec: FeatureSpec, clips: Iterable[ResolvedClip]
    ) -> None:
        # Each version of a probe has its own copy of one encoder, and they share their embeddings.
        spec = next((known for known in self.clips if known.key == spec.key), spec)
        for clip in clips:
            if clip.status == "ready":
                window = clip.recording, clip.start_s, clip.end_s
                self.clips[spec].setdefault(window, (dataset.name, clip))

    @_optional
    def add_training(self, inputs: TrainingInputs, is_final: bool = True) -> Version | None:
        """Returns the run if it is up to date.

        Unless `is_final`, the training set is yet to be made, from some of the audio of this one.
        """
        if is_final:
            training_plan.validate(self._workspace, inputs, self._job.replace)
        plan = training_plan.plan_training(self._workspace, inputs)
        are_new = [self._add_spans(*each) for each in plan.to_fingerprint.items()]
        if is_final and not any(are_new) and plan.is_done(self._workspace):
            return plan.version(self._workspace)
        self.add_features(inputs.dataset, plan.spec, plan.train_audio)
        self.add_features(inputs.val, plan.spec, plan.val)
        return None

    def add_training_and_tests(
        self, inputs: TrainingInputs, tests: Sequence[Version], is_final: bool = True
    ) -> Version | None:
        run = self.add_training(inputs, is_final)
        for dataset in tests:
            if run:
                self.add_evaluation(run, dataset, inputs.only_items)
            else:
                self.add_for_future_run(inputs, dataset, ("test",))
        return run

    @_optional
    def add_for_future_run(
        self, inputs: TrainingInputs, dataset: Version, splits: Collection[str]
    ) -> None:
        """A run that is yet to be trained has scored none of these clips."""
        settings = inputs.settings
        spec = spec_for(settings.model, settings.encoder, self._workspace.root)
        self._add_dataset_spans(dataset, splits)
        self.add_features(dataset, spec, self._in_splits(dataset, splits))

    @_optional
    def add_evaluation(
        self, run: Version, dataset: Version, only_items: frozenset[str] | None = None
    ) -> None:
        trained = runs.find(self._workspace, str(run))
        plan = EvaluationSet(self._workspace, dataset, only_items).plan_for(trained)
        if self._add_spans(dataset, plan.to_fingerprint) or not plan.is_done(self._workspace):
            self.add_features(dataset, trained.config.spec, plan.clips)

    @_optional
    def add_comparison(self, inputs: ComparisonInputs) -> None:
        plan = comparison_plan.plan_comparison(self._workspace, inputs)
        are_new = self._add_spans(inputs.dataset, plan.to_fingerprint)
        if are_new or not plan.is_done(self._workspace):
            for each in plan.evaluations.values():
                scored = comparison.load_predictions(self._workspace, each)
                unscored = (clip for clip in plan.clips if clip.clip_id not in scored)
                self.add_features(inputs.dataset, each.run.config.spec, unscored)

    @_optional
    def add_version_comparison(self, run_name: str, dataset: Version) -> None:
        if versions := comparison_plan.versions_to_compare(self._workspace, run_name):
            self.add_comparison(ComparisonInputs(tuple(versions), dataset, is_series=True))

    @_optional
    def add_detection(self, inputs: DetectionInputs) -> None:
        plan = detection.plan_detection(self._workspace, inputs)
        self._add_spans(inputs.dataset, plan.to_fingerprint(self._workspace))
        self.add_features(inputs.dataset, plan.run.config.spec, plan.unscored(self._workspace))

    @_optional
    def add_audit(
        self, dataset: Version, curated: Version | None, spec: FeatureSpec
    ) -> audit_plan.AuditPlan | None:
        """Returns the audit if it is up to date."""
        audit_plan.validate(self._workspace, dataset, curated)
        duplicates = dedup.duplicates_in(self._workspace, dataset)
        plan = audit_plan.plan_audit(self._workspace, dataset, curated, spec, duplicates)
        if not self._add_dataset_spans(dataset) and plan.is_done(self._workspace):
            return plan
        self.add_features(dataset, spec, plan.clips)
        if curated:
            self.add_features(curated, spec, plan.curated)
        return None

    def add_cleaning(
        self, dataset: Version, name: str, curated: Version | None, spec: FeatureSpec
    ) -> Version | None:
        """Returns the cleaned dataset if it is up to date."""
        if not (audit := self.add_audit(dataset, curated, spec)):
            return None
        wanted = clean.dataset_spec(dataset, name, self._job.config.train.encoder, curated)
        cleaned = clean.CleaningPlan.of(self._workspace, wanted, audit).spec
        return cleaned.version(self._workspace) if cleaned.is_done(self._workspace) else None

    def _add_dataset_spans(self, dataset: Version, splits: Collection[str] | None = None) -> bool:
        spans = fingerprint_spans(self._workspace, dataset, self._in_splits(dataset, splits))
        return self._add_spans(dataset, spans.values())

    def _add_spans(self, dataset: Version, spans: Iterable[FingerprintSpan]) -> bool:
        """Whether any is new. Its near-duplicates may then change a plan that seems up to date."""
        new = dedup.unindexed(self._workspace, spans)
        for span in new:
            self.spans.setdefault(span.id, (dataset.name, span))
        self.add_features(dataset, FINGERPRINT_SPEC, (span.clip for span in new))
        return bool(new)

    def _in_splits(self, dataset: Version, splits: Collection[str] | None) -> list[ResolvedClip]:
        clips = catalog.load_clips(self._workspace, dataset)
        return [clip for clip in clips if splits is None or clip.split in splits]


def require_fingerprints(job: Job, spans: Iterable[FingerprintSpan]) -> None:
    """Leakage is judged by fingerprints, so no stage trusts a plan that lacks one."""
    if dedup.unindexed(job.workspace, spans):
        raise StaleOutput if job.dry_run else StaleInputError("New audio has arrived meanwhile.")


def require_features(job: Job, clips: Iterable[ResolvedClip], spec: FeatureSpec) -> None:
    """For a stage that has work to do."""
    if job.dry_run:
        raise StaleOutput
    if features.missing_blocks(job.workspace, clips, spec):
        raise StaleInputError("The cache was deleted, or new audio has arrived meanwhile.")
