"""Planning an evaluation: the test clips that a run may fairly be scored on. Needs no torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from earmark.datasets import catalog
from earmark.datasets.overlap import (
    AudioIdSet,
    FingerprintSpan,
    FingerprintSpans,
    duplicates_of,
    fingerprint_spans,
    span_ids_in,
    spans_of,
)
from earmark.errors import InputError
from earmark.runs import selection
from earmark.runs.catalog import TrainedRun, run_clips, training_span_ids
from earmark.workspace import WorkspaceDir
from earmark.workspace.keys import key_of
from earmark.workspace.label_keys import label_key, spellings
from earmark.workspace.schemas.datasets import ResolvedClip
from earmark.workspace.versions import Version


@dataclass(frozen=True)
class Exclusions:
    """Counts of test clips that leak or cannot be scored."""

    n_leaked_dropped: int  # They share audio with the run's training or validation clips.
    n_leaked_kept: int  # The same, but kept because the folds are official.
    n_not_ready: int  # They have no usable audio.


@dataclass(frozen=True)
class EvaluationPlan:
    """The test clips and labels for one run on one dataset."""

    run: TrainedRun
    dataset: Version
    clips: Sequence[ResolvedClip]
    labels: Sequence[str]  # The run's, spelled as the dataset spells them, so that joins work.
    exclusions: Exclusions
    to_fingerprint: Sequence[
        FingerprintSpan
    ]  # The plan is final once all of these are fingerprinted.

    @property
    def part_id(self) -> str:
        return evaluation_id(self.run.version, self.dataset)

    @cached_property
    def key(self) -> str:
        clips = selection.content_key(self.clips, self.run.config.spec)
        # Thresholds affect only the false alarms, which are counted in background clips.
        thresholds = [] if all(clip.labels for clip in self.clips) else [self.run.config.thresholds]
        return key_of(self.run.scoring_key, clips, *thresholds)

    def is_done(self, workspace: WorkspaceDir) -> bool:
        return workspace.store.has(self.part_id, self.key)


def evaluation_id(run: Version, dataset: Version) -> str:
    return f"evaluation/{run}/{dataset}"


@dataclass(frozen=True)
class EvaluationSet:
    """A dataset's test split, loaded once for evaluating any number of runs."""

    workspace: WorkspaceDir
    dataset: Version
    only_items: frozenset[str] | None = None

    @cached_property
    def all_clips(self) -> list[ResolvedClip]:
        """The dataset's clips in every split."""
        return catalog.load_clips(self.workspace, self.dataset)

    @cached_property
    def ready(self) -> list[ResolvedClip]:
        """The test clips that have usable audio."""
        clips = selection.ready_in_split(self.dataset, self.all_clips, "test")
        return selection.filter_items(clips, self.only_items)

    @cached_property
    def _spans(self) -> FingerprintSpans:
        return fingerprint_spans(self.workspace, self.dataset, self.ready)

    def plan_for(self, run: TrainedRun) -> EvaluationPlan:
        """Drop the test clips whose audio the run has seen, unless the folds are official."""
        workspace, dataset = self.workspace, self.dataset
        labels, ready, spans = shared_labels(run, dataset, self.all_clips), self.ready, self._spans
        used = run_clips(workspace, run)
        val_span_ids = span_ids_in(workspace, {c.recording for c in used if c.split == "val"})
        duplicates = duplicates_of(
            workspace, training_span_ids(workspace, run) + val_span_ids, spans
        )
        seen = AudioIdSet(used, duplicates)
        unseen = [clip for clip in ready if clip not in seen]
        folds = run.info.folds
        is_official = folds and folds == catalog.provenance(workspace, dataset).folds
        if not (clips := ready if is_official else unseen):
            raise InputError(
                f"{run.version} was trained or validated on the audio of every test clip of "
                f"{dataset}."
            )
        if not selection.targets(clips, labels).any():
            raise InputError(
                f"No usable test clip of {dataset} has a label that {run.version} knows."
            )
        exclusions = Exclusions(
            n_leaked_dropped=len(ready) - len(clips),
            n_leaked_kept=len(clips) - len(unseen),
            n_not_ready=sum(clip.split == "test" for clip in self.all_clips) - len(ready),
        )
        return EvaluationPlan(run, dataset, clips, labels, exclusions, spans_of(spans, ready))


def shared_labels(run: TrainedRun, dataset: Version, clips: Sequence[ResolvedClip]) -> list[str]:
    """The run's labels in the dataset's spelling. Having none in common is an error."""
    spelling = spellings(selection.unique_labels(clips))
    if spelling.keys().isdisjoint(map(label_key, run.config.labels)):
        raise InputError(
            f"{run.version} and {dataset} have no label in common. The run knows "
            f"{_preview(run.config.labels)}, and the dataset has "
            f"{_preview(list(spelling.values()))}."
        )
    return [spelling.get(label_key(label), label) for label in run.config.labels]


def _preview(labels: Sequence[str]) -> str:
    return ", ".join(f'"{label}"' for label in labels[:3]) + "…" * (len(labels) > 3) or "none"
