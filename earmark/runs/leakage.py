"""Which training and validation clips would leak held-out audio, and are therefore left out."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from earmark.datasets import catalog
from earmark.datasets.catalog import SettledClip
from earmark.datasets.leaks import Audio
from earmark.datasets.passages import Passage, Passages, among, copies_of, passages
from earmark.workspace import Workspace
from earmark.workspace.rows.curation import Copy
from earmark.workspace.versions import Version

ByDataset = Mapping[Version, Sequence[SettledClip]]


@dataclass(frozen=True)
class Kept:
    clips: list[SettledClip]
    left_out: list[SettledClip]
    overlap: int  # Clips that leak too, but stay because the folds are official.


@dataclass(frozen=True)
class LeakageFilter:
    """Training audio is kept from validation and test, and validation audio from test.

    A held-out clip counts even with no audio yet, so that a later fetch changes nothing.
    """

    workspace: Workspace
    dataset: Version
    val: Version
    tests: Sequence[Version] = ()
    """Other datasets than those two that the run will be tested on."""

    @cached_property
    def clips(self) -> ByDataset:
        involved = [self.dataset, self.val, *self.tests]
        return {dataset: catalog.settled_clips(self.workspace, dataset) for dataset in involved}

    @cached_property
    def passages(self) -> Mapping[Version, Passages]:
        return {each: passages(self.workspace, each, clips) for each, clips in self.clips.items()}

    def to_fingerprint(self, train: Sequence[SettledClip]) -> dict[Version, list[Passage]]:
        """Copies among these must be known before the answers below are final."""
        held_out = self._held_out(with_val=True)
        wanted = {each: among(self.passages[each], clips) for each, clips in held_out.items()}
        wanted[self.dataset] += among(self.passages[self.dataset], train)
        return wanted

    def for_training(self, clips: Sequence[SettledClip], unstored: Collection[Copy] = ()) -> Kept:
        return self._kept(self.dataset, clips, self._held_out(with_val=True), unstored)

    def for_validation(self, clips: Sequence[SettledClip], unstored: Collection[Copy] = ()) -> Kept:
        return self._kept(self.val, clips, self._held_out(with_val=False), unstored)

    def _held_out(self, with_val: bool) -> ByDataset:
        return {
            dataset: [
                clip
                for clip in clips
                if clip.split == "test"
                or (with_val and clip.split == "val" and dataset == self.val)
            ]
            for dataset, clips in self.clips.items()
        }

    def _kept(
        self,
        dataset: Version,
        clips: Sequence[SettledClip],
        held_out: ByDataset,
        unstored: Collection[Copy],
    ) -> Kept:
        def audio_of(datasets: Collection[Version]) -> Audio:
            ids = [p.id for each in datasets for p in among(self.passages[each], held_out[each])]
            copies = copies_of(self.workspace, ids, self.passages[dataset], unstored)
            return Audio((clip for each in datasets for clip in held_out[each]), copies)

        folds = {each: catalog.provenance(self.workspace, each).folds for each in held_out}
        official = {each for each in held_out if folds[dataset] and folds[each] == folds[dataset]}
        forbidden, tolerated = audio_of(held_out.keys() - official), audio_of(official)
        kept = [clip for clip in clips if clip not in forbidden]
        left_out = [clip for clip in clips if clip in forbidden]
        return Kept(kept, left_out, sum(clip in tolerated for clip in kept))
