"""Planning a comparison: the runs, and the test clips and labels common to all. Needs no torch."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property

from earmark.datasets import catalog as datasets
from earmark.datasets.overlap import FingerprintSpan
from earmark.errors import InputError
from earmark.runs import best_version, catalog, external, selection, verified_labels
from earmark.runs.evaluation_plan import EvaluationPlan, EvaluationSet, Exclusions
from earmark.runs.external import ExternalScores
from earmark.runs.verified_labels import VerifiedEvents, VerifiedLabels
from earmark.workspace import WorkspaceDir, versions
from earmark.workspace.keys import key_of
from earmark.workspace.label_keys import label_key
from earmark.workspace.schemas.datasets import ResolvedClip
from earmark.workspace.versions import Version

log = logging.getLogger(__name__)

_STAGE_VERSION = 1
_N_LATEST, _MAX_BETWEEN = 7, 6

# Stored comparisons are keyed by these texts, so they must not follow the names in the code.
_INPUTS_IN_KEY = "Request(runs={0.runs!r}, dataset={0.dataset!r}, is_series={0.is_series})"
_EXCLUSIONS_IN_KEY = "Omitted(left_out={}, overlap={}, not_ready={})"


@dataclass(frozen=True)
class ComparisonInputs:
    runs: tuple[Version, ...]
    dataset: Version
    is_series: bool = False  # Whether the runs are versions of one run, oldest first.


@dataclass(frozen=True)
class ComparisonPlan:
    inputs: ComparisonInputs
    evaluations: Mapping[Version, EvaluationPlan]  # For the trained runs.
    external_scores: Mapping[Version, ExternalScores]  # For the others.
    score_keys: Sequence[str]  # The keys of the evaluations that the scores come from.
    clips: Sequence[ResolvedClip]
    labels: Sequence[str]
    exclusions: Exclusions
    verified_labels: VerifiedLabels
    verified_events: VerifiedEvents
    is_trend: bool  # A series of versions, on the latest version of the dataset.

    @cached_property
    def id(self) -> str:
        """A trend's id ignores versions, so that each night's replaces the one before."""
        if self.is_trend:
            return key_of("trend", self.inputs.runs[0].name, self.inputs.dataset.name)
        return key_of(_INPUTS_IN_KEY.format(self.inputs))

    @property
    def part_id(self) -> str:
        return f"comparison/{self.id}"

    @cached_property
    def key(self) -> str:
        verified, events = self.verified_labels, self.verified_events
        clips = [
            (c.clip_id, c.group_id, c.labels, verified.get(c.clip_id), *events.get(c.clip_id, ()))
            for c in self.clips
        ]
        inputs = _INPUTS_IN_KEY.format(self.inputs)
        exclusions = _EXCLUSIONS_IN_KEY.format(*astuple(self.exclusions))
        return key_of(_STAGE_VERSION, inputs, self.score_keys, clips, self.labels, exclusions)

    @property
    def to_fingerprint(self) -> Sequence[FingerprintSpan]:
        """`clips` is final once all of these have fingerprints."""
        return next((each.to_fingerprint for each in self.evaluations.values()), [])

    def is_done(self, workspace: WorkspaceDir) -> bool:
        return workspace.store.has(self.part_id, self.key)


def resolve_inputs(
    workspace: WorkspaceDir, references: Sequence[str], dataset: Version
) -> ComparisonInputs:
    """The runs that were named or, for one bare name, all of its versions that can be scored."""
    runs = [best_version.resolve(workspace, reference) for reference in references]
    if repeated := [run for run in runs if runs.count(run) > 1]:
        raise InputError(f"{repeated[0]} is named twice. A bare name is the latest version.")
    if len(runs) > 1 or "@" in references[0]:
        return ComparisonInputs(tuple(runs), dataset)
    scorable = _scorable_versions(workspace, runs[0].name)
    if n_deleted := len(versions.history(workspace, "run", runs[0].name)) - len(scorable):
        log.info("Versions whose weights are gone are left out: %d.", n_deleted)
    return ComparisonInputs(tuple(scorable or runs), dataset, is_series=True)


def versions_to_compare(workspace: WorkspaceDir, name: str) -> list[Version]:
    """The versions in a run's nightly trend. Each must share a label with the latest."""
    scorable = _scorable_versions(workspace, name)
    chosen = set(subsample_versions(scorable))
    if len(chosen) < len(scorable):  # The best one stays in, to be beaten.
        chosen |= {best_version.choose(workspace, name).version}.intersection(scorable)
    labels = {
        run: set(map(label_key, catalog.find(workspace, str(run)).config.labels))
        for run in sorted(chosen)
        if not catalog.is_external(workspace, run)
    }
    return [run for run in labels if labels[run] & labels[max(labels)]]


def subsample_versions(runs: Sequence[Version]) -> list[Version]:
    """The first version, the latest seven, and up to six evenly spread between them.

    Those between are multiples of a power of two. So the choice barely changes from one night to
    the next, and most of their predictions are already cached.
    """
    between, stride = runs[1:-_N_LATEST], 1
    while len(between) > _MAX_BETWEEN:
        stride *= 2
        between = [run for run in between if run.number % stride == 0]
    return sorted({*runs[:1], *between, *runs[-_N_LATEST:]})


def _scorable_versions(workspace: WorkspaceDir, name: str) -> list[Version]:
    """A run's versions, oldest first, except those whose weights have been deleted."""
    deleted = catalog.without_weights(workspace)
    return [run for run in versions.history(workspace, "run", name) if run not in deleted]


def plan_comparison(workspace: WorkspaceDir, inputs: ComparisonInputs) -> ComparisonPlan:
    """Keep the test clips that leak into none of the runs, and the labels that all of them know."""
    dataset, test_set = inputs.dataset, EvaluationSet(workspace, inputs.dataset)
    external_runs = [run for run in inputs.runs if catalog.is_external(workspace, run)]
    trained = [catalog.find(workspace, str(r)) for r in inputs.runs if r not in external_runs]
    plans = {run.version: test_set.plan_for(run) for run in trained}
    ready = test_set.ready if plans else external.clips_to_score(dataset, test_set.all_clips)

    ids_by_run = [{clip.clip_id for clip in plan.clips} for plan in plans.values()]
    clips = [clip for clip in ready if all(clip.clip_id in ids for ids in ids_by_run)]
    if not clips:
        raise InputError(f"Every test clip of {dataset} was trained on by one of these runs.")
    external_scores = {r: external.load_scores(workspace, r, dataset, clips) for r in external_runs}

    known = [set(map(label_key, plan.labels)) for plan in plans.values()]
    known += [set(scores[clips[0].clip_id]) for scores in external_scores.values()]
    candidates = next(
        (plan.labels for plan in plans.values()), selection.unique_labels(test_set.all_clips)
    )
    labels = [label for label in candidates if all(label_key(label) in keys for keys in known)]
    if not selection.targets(clips, labels).any():
        raise InputError(f"No test clip of {dataset} has a label that all of these runs know.")

    exclusions = Exclusions(
        n_leaked_dropped=len(ready) - len(clips),
        n_leaked_kept=max((plan.exclusions.n_leaked_kept for plan in plans.values()), default=0),
        n_not_ready=sum(clip.split == "test" for clip in test_set.all_clips) - len(ready),
    )
    score_keys = [plan.key for plan in plans.values()]
    score_keys += [
        part.key for run in external_runs for part in external.evaluations(workspace, run).values()
    ]
    return ComparisonPlan(
        inputs,
        plans,
        external_scores,
        score_keys,
        clips,
        labels,
        exclusions,
        verified_labels.load(workspace, dataset),
        verified_labels.events_in_background(workspace, dataset),
        is_trend=inputs.is_series and dataset == datasets.find(workspace, dataset.name),
    )
