"""Preventing data leakage: dropping clips that share audio with a held-out split."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from earmark.datasets import catalog
from earmark.datasets.overlap import (
    AudioIdSet,
    FingerprintSpan,
    FingerprintSpans,
    duplicates_of,
    fingerprint_spans,
    spans_of,
)
from earmark.workspace import WorkspaceDir
from earmark.workspace.schemas.curation import Duplicate
from earmark.workspace.schemas.datasets import ResolvedClip
from earmark.workspace.versions import Version

ClipsByDataset = Mapping[Version, Sequence[ResolvedClip]]


@dataclass(frozen=True)
class FilteredClips:
    clips: list[ResolvedClip]
    dropped: list[ResolvedClip]
    n_leaked_kept: int  # Clips that leak too, but are kept because the folds are official.


@dataclass(frozen=True)
class LeakageFilter:
    """Keeps validation and test audio out of training, and test audio out of validation.

    Two clips share audio if they have an item, a group or a recording in common, or if their
    fingerprints match. A held-out clip counts even before its audio is fetched, so that a later
    fetch changes nothing.
    """

    workspace: WorkspaceDir
    dataset: Version
    val: Version
    tests: Sequence[Version] = ()
    """Further datasets that the run will be tested on."""

    @cached_property
    def clips(self) -> ClipsByDataset:
        datasets = [self.dataset, self.val, *self.tests]
        return {dataset: catalog.load_clips(self.workspace, dataset) for dataset in datasets}

    @cached_property
    def spans(self) -> Mapping[Version, FingerprintSpans]:
        """For each dataset, the span of each clip that is fingerprinted."""
        return {
            dataset: fingerprint_spans(self.workspace, dataset, clips)
            for dataset, clips in self.clips.items()
        }

    def to_fingerprint(self, train: Sequence[ResolvedClip]) -> dict[Version, list[FingerprintSpan]]:
        """The spans that need fingerprints before the filter's results are final."""
        held_out = self._held_out(with_val=True)
        needed = {
            dataset: spans_of(self.spans[dataset], clips) for dataset, clips in held_out.items()
        }
        needed[self.dataset] += spans_of(self.spans[self.dataset], train)
        return needed

    def for_training(
        self, clips: Sequence[ResolvedClip], unstored: Collection[Duplicate] = ()
    ) -> FilteredClips:
        """`unstored` are near-duplicates that count in addition to the stored ones."""
        return self._filter(self.dataset, clips, self._held_out(with_val=True), unstored)

    def for_validation(
        self, clips: Sequence[ResolvedClip], unstored: Collection[Duplicate] = ()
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
        clips: Sequence[ResolvedClip],
        held_out: ClipsByDataset,
        unstored: Collection[Duplicate],
    ) -> FilteredClips:
        def held_out_audio(datasets: Collection[Version]) -> AudioIdSet:
            ids = [span.id for d in datasets for span in spans_of(self.spans[d], held_out[d])]
            duplicates = duplicates_of(self.workspace, ids, self.spans[dataset], unstored)
            return AudioIdSet((clip for d in datasets for clip in held_out[d]), duplicates)

        folds = {d: catalog.provenance(self.workspace, d).folds for d in held_out}
        official = {d for d in held_out if folds[dataset] and folds[d] == folds[dataset]}
        forbidden, tolerated = held_out_audio(held_out.keys() - official), held_out_audio(official)
        kept = [clip for clip in clips if clip not in forbidden]
        dropped = [clip for clip in clips if clip in forbidden]
        return FilteredClips(kept, dropped, sum(clip in tolerated for clip in kept))
