"""A dataset's cached features, as a torch `Dataset`."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import Dataset

from earmark.audio.specs import EmbeddingSpec, FeatureSpec
from earmark.errors import CacheDeletedError, EarmarkError
from earmark.nn.clips import SILENCE_DB
from earmark.runs import selection
from earmark.workspace import WorkspaceDir
from earmark.workspace.schemas.datasets import ResolvedClip


class FeatureExample(NamedTuple):
    features: Tensor
    """(n_frames, n_features), float32. Log-mels are in dB."""
    targets: Tensor
    """(n_labels,), float32: 1 for each label that the clip has. Background is all zeros."""
    clip_id: str


class FeatureBatch(NamedTuple):
    features: Tensor
    """(n_clips, n_frames, n_features), each clip padded at its end to the longest."""
    lengths: Tensor
    """(n_clips,): each clip's number of frames before padding."""
    targets: Tensor
    """(n_clips, n_labels)"""
    clip_ids: list[str]


class FeatureDataset(Dataset[FeatureExample]):
    """Clips in the order of their ids, each read from the cache when it is asked for."""

    labels: tuple[str, ...]
    """The label of each column of the targets."""
    clip_ids: tuple[str, ...]
    lengths: Sequence[int]
    """Each clip's number of frames, for a sampler that buckets clips by length."""
    frames_per_s: float

    def __init__(
        self,
        workspace: WorkspaceDir,
        clips: Sequence[ResolvedClip],
        labels: Sequence[str],
        spec: FeatureSpec,
        command: str,
    ) -> None:
        self._clips = selection.features(workspace, clips, spec)
        self._targets = selection.targets(clips, labels)
        self._padding = 0.0 if isinstance(spec, EmbeddingSpec) else SILENCE_DB
        self._command = command
        self.labels, self.clip_ids = tuple(labels), tuple(clip.clip_id for clip in clips)
        self.lengths, self.frames_per_s = self._clips.lengths, spec.frames_per_s

    def __len__(self) -> int:
        return len(self.clip_ids)

    def __getitem__(self, index: int) -> FeatureExample:
        try:
            frames = self._clips.read(index)
        except CacheDeletedError:
            raise EarmarkError(
                f"The cache was deleted. Run `{self._command}`, and ask for the features again."
            ) from None
        targets = torch.tensor(self._targets[index], dtype=torch.float32)
        return FeatureExample(torch.from_numpy(frames).float(), targets, self.clip_ids[index])

    def collate(self, examples: Sequence[FeatureExample]) -> FeatureBatch:
        """A DataLoader's `collate_fn`. Log-mels are padded with silence, embeddings with zeros."""
        features, targets, clip_ids = zip(*examples, strict=True)
        return FeatureBatch(
            pad_sequence(list(features), batch_first=True, padding_value=self._padding),
            torch.tensor([len(clip) for clip in features]),
            torch.stack(targets),
            list(clip_ids),
        )
