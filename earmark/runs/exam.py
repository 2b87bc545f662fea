"""What a run will be tested on. Working that out needs no torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from earmark.datasets import catalog
from earmark.datasets.catalog import SettledClip
from earmark.datasets.labels import label_key, spellings
from earmark.datasets.leaks import Audio
from earmark.datasets.passages import Passage, Passages, among, copies_of, in_recordings, passages
from earmark.errors import InputError
from earmark.runs import selection
from earmark.runs.catalog import Run, run_clips, training_passages
from earmark.workspace import Workspace
from earmark.workspace.keys import key_of
from earmark.workspace.versions import Version


@dataclass(frozen=True)
class Omitted:
    """Counts of test clips."""

    left_out: int  # Trained or validated on.
    overlap: int  # The same, but kept because the folds are official.
    not_ready: int


@dataclass(frozen=True)
class Exam:
    run: Run
    dataset: Version
    clips: Sequence[SettledClip]
    labels: Sequence[str]  # The run's, spelled as the dataset spells them, so that joins work.
    omitted: Omitted
    compared: Sequence[Passage]  # `clips` is final once all of these have fingerprints.

    @property
    def part_id(self) -> str:
        return evaluation_id(self.run.version, self.dataset)

    @cached_property
    def key(self) -> str:
        clips = selection.content_key(self.clips, self.run.card.spec)
        # Thresholds shape nothing but the false alarms.
        alarms = [] if all(clip.labels for clip in self.clips) else [self.run.card.thresholds]
        return key_of(self.run.scoring_key, clips, *alarms)

    def is_marked(self, workspace: Workspace) -> bool:
        return workspace.store.has(self.part_id, self.key)


def evaluation_id(run: Version, dataset: Version) -> str:
    return f"evaluation/{run}/{dataset}"


@dataclass(frozen=True)
class Examiner:
    """Sets exams on one dataset, which it reads once however many runs sit them."""

    workspace: Workspace
    dataset: Version
    only_items: frozenset[str] | None = None

    @cached_property
    def listed(self) -> list[SettledClip]:
        return catalog.settled_clips(self.workspace, self.dataset)

    @cached_property
    def ready(self) -> list[SettledClip]:
        return selection.among(selection.usable(self.dataset, self.listed, "test"), self.only_items)

    @cached_property
    def _passages(self) -> Passages:
        return passages(self.workspace, self.dataset, self.ready)

    def exam(self, run: Run) -> Exam:
        workspace, dataset = self.workspace, self.dataset
        labels, ready, known = shared_labels(run, dataset, self.listed), self.ready, self._passages
        used = run_clips(workspace, run)
        validated = in_recordings(workspace, {c.recording for c in used if c.split == "val"})
        copies = copies_of(workspace, training_passages(workspace, run) + validated, known)
        heard = Audio(used, copies)
        unheard = [clip for clip in ready if clip not in heard]
        folds = run.training.folds
        is_official = folds and folds == catalog.provenance(workspace, dataset).folds
        if not (clips := ready if is_official else unheard):
            raise InputError(
                f"{run.version} was trained or validated on the audio of every test clip of "
                f"{dataset}."
            )
        if not selection.targets(clips, labels).any():
            raise InputError(
                f"No usable test clip of {dataset} has a label that {run.version} knows."
            )
        omitted = Omitted(
            left_out=len(ready) - len(clips),
            overlap=len(clips) - len(unheard),
            not_ready=sum(clip.split == "test" for clip in self.listed) - len(ready),
        )
        return Exam(run, dataset, clips, labels, omitted, among(known, ready))


def shared_labels(run: Run, dataset: Version, clips: Sequence[SettledClip]) -> list[str]:
    """The run's labels in the dataset's spelling. Having none in common is an error."""
    theirs = spellings(selection.labels_on(clips))
    if theirs.keys().isdisjoint(map(label_key, run.card.labels)):
        raise InputError(
            f"{run.version} and {dataset} have no label in common. The run knows "
            f"{_some(run.card.labels)}, and the dataset has {_some(list(theirs.values()))}."
        )
    return [theirs.get(label_key(label), label) for label in run.card.labels]


def _some(labels: Sequence[str]) -> str:
    return ", ".join(f'"{label}"' for label in labels[:3]) + "…" * (len(labels) > 3) or "none"
