"""Preventing data leakage: dropping clips that share audio with a held-out split."""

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

ClipsByDataset = Mapping[Version, Sequence[SettledClip]]


@dataclass(frozen=True)
class FilteredClips:
    clips: list[SettledClip]
    left_out: list[SettledClip]
    n_leaked_kept: int  # Clips that leak too, but are kept because the folds are official.


@dataclass(frozen=True)
class LeakageFilter:
    """Keeps validation and test audio out of training, and test audio out of validation.

    Two clips share audio if they have an item, a group or a recording in common, or if their
    fingerprints match. A held-out clip counts even before its audio is fetched, so that a later
    fetch changes nothing.
    """

    workspace: Workspace
    dataset: Version
    val: Version
    tests: Sequence[Version] = ()
    """Further datasets that the run will be tested on."""

    @cached_property
    def clips(self) -> ClipsByDataset:
        datasets = [self.dataset, self.val, *self.tests]
        return {dataset: catalog.settled_clips(self.workspace, dataset) for dataset in datasets}

    @cached_property
    def spans(self) -> Mapping[Version, Passages]:
        """For each dataset, the span of each clip that is fingerprinted."""
        return {
            dataset: passages(self.workspace, dataset, clips)
            for dataset, clips in self.clips.items()
        }

    def to_fingerprint(self, train: Sequence[SettledClip]) -> dict[Version, list[Passage]]:
        """The spans that need fingerprints before the filter's results are final."""
        held_out = self._held_out(with_val=True)
        needed = {dataset: among(self.spans[dataset], clips) for dataset, clips in held_out.items()}
        needed[self.dataset] += among(self.spans[self.dataset], train)
        return needed

    def for_training(
        self, clips: Sequence[SettledClip], unstored: Collection[Copy] = ()
    ) -> FilteredClips:
        """`unstored` are near-duplicates that count in addition to the stored ones."""
        return self._filter(self.dataset, clips, self._held_out(with_val=True), unstored)

    def for_validation(
        self, clips: Sequence[SettledClip], unstored: Collection[Copy] = ()
    ) -> FilteredClips:
        return self._filter(self.val, clips, self._held_out(with_val=False), unstored)

    def _held_out(self, with_val: bool) -> ClipsByDataset:
        return {
            dataset: [
                clip
                for clip in clips
                if clip.split == "test"
                or (with_val and clip.split == "val" and dataset == self.val)
            ]
            for dataset, clips in self.clips.items()
        }

    def _filter(
        self,
        dataset: Version,
        clips: Sequence[SettledClip],
        held_out: ClipsByDataset,
        unstored: Collection[Copy],
    ) -> FilteredClips:
        def held_out_audio(datasets: Collection[Version]) -> Audio:
            ids = [span.id for d in datasets for span in among(self.spans[d], held_out[d])]
            duplicates = copies_of(self.workspace, ids, self.spans[dataset], unstored)
            return Audio((clip for d in datasets for clip in held_out[d]), duplicates)

        folds = {d: catalog.provenance(self.workspace, d).folds for d in held_out}
        official = {d for d in held_out if folds[dataset] and folds[d] == folds[dataset]}
        forbidden, tolerated = held_out_audio(held_out.keys() - official), held_out_audio(official)
        kept = [clip for clip in clips if clip not in forbidden]
        dropped = [clip for clip in clips if clip in forbidden]
        return FilteredClips(kept, dropped, sum(clip in tolerated for clip in kept))
