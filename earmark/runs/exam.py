"""What a run will be tested on. Working that out needs no torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from earmark.datasets import catalog
from earmark.datasets.catalog import SettledClip
from earmark.datasets.labels import label_key, spellings
from earmark.datasets.leaks import Audio
from earmark.datasets.passages import Passage, among, copies_of, passages
from earmark.errors import InputError
from earmark.runs import selection
from earmark.runs.catalog import Run, training_clips, training_passages
from earmark.workspace import Workspace
from earmark.workspace.keys import key_of
from earmark.workspace.versions import Version

_STAGE_VERSION = 1


@dataclass(frozen=True)
class Exam:
    run: Run
    dataset: Version
    clips: Sequence[SettledClip]
    labels: Sequence[str]  # The run's, spelled as the dataset spells them, so that joins work.
    left_out: int
    overlap: int
    not_ready: int
    compared: Sequence[Passage]  # `clips` is final once all of these have fingerprints.

    @property
    def part_id(self) -> str:
        return evaluation_id(self.run.version, self.dataset)

    @cached_property
    def key(self) -> str:
        clips = selection.content_key(self.clips, self.run.card.spec)
        return key_of(_STAGE_VERSION, self.run.key, clips)

    def is_marked(self, workspace: Workspace) -> bool:
        return workspace.store.has(self.part_id, self.key)


def evaluation_id(run: Version, dataset: Version) -> str:
    return f"evaluation/{run}/{dataset}"


def exam(
    workspace: Workspace, run: Run, dataset: Version, only_items: frozenset[str] | None = None
) -> Exam:
    listed = catalog.settled_clips(workspace, dataset)
    labels = shared_labels(run, dataset, listed)
    ready = selection.among(selection.usable(dataset, listed, "test"), only_items)

    known = passages(workspace, dataset, ready)
    copies = copies_of(workspace, training_passages(workspace, run), known)
    heard = Audio(training_clips(workspace, run), copies)
    unheard = [clip for clip in ready if clip not in heard]
    folds = run.training.folds
    clips = ready if folds and folds == catalog.provenance(workspace, dataset).folds else unheard
    if not clips:
        raise InputError(f"{run.version} was trained on the audio of every test clip of {dataset}.")
    if not selection.targets(clips, labels).any():
        raise InputError(f"No usable test clip of {dataset} has a label that {run.version} knows.")
    not_ready = sum(clip.split == "test" for clip in listed) - len(ready)
    left_out, overlap = len(ready) - len(clips), len(clips) - len(unheard)
    return Exam(run, dataset, clips, labels, left_out, overlap, not_ready, among(known, ready))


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
