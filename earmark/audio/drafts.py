"""Make a file's log-mels, or its resampled audio, from the decoding that checks it.

A draft is cached only if the check passes, with the values that the later stages would give. Those
stages then find nothing left to do, or else do it all themselves: a draft may give up at any time.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import numpy as np

from earmark.audio import features, resample, sample_file
from earmark.audio.decode import FULL_SCALE, SAMPLE_RATE, AudioStream, Samples, mono_blocks
from earmark.audio.feature_cache import Block, FeatureCache, Frames, Window
from earmark.audio.resample import Excerpt, Recording
from earmark.audio.specs import FeatureSpec, log_mel_spec
from earmark.errors import DiskFullError
from earmark.nn.registry import takes_encoder
from earmark.workspace import filesystem
from earmark.workspace.disk import DiskBudget

_MARGIN_S = 2  # A file may be this much longer than what is used of it.
_LONGEST_IN_MEMORY_S = 3600  # 80 MB of log-mels.


class _GaveUpError(Exception):
    """The draft would be of little use, or would differ from what the later stages make."""


class Drafts:
    """Drafts for a model: its log-mels if they are at 44.1 kHz, and else the resampled audio."""

    def __init__(self, cache: Path, model: str, budget: DiskBudget) -> None:
        spec = None if takes_encoder(model) else log_mel_spec(model)
        self.cache, self.spec = cache, spec if spec and spec.rate == SAMPLE_RATE else None
        self._features, self._budget = self.spec and FeatureCache(cache, self.spec), budget

    @contextmanager
    def of(self, path: Path, used_s: float) -> Iterator["Draft"]:
        """A draft of a file, of which clips cover so many seconds."""
        longest_s, is_resampled = used_s + _MARGIN_S, resample.is_resampled(path)
        if self._features:
            longest_s = min(longest_s, _LONGEST_IN_MEMORY_S)
            yield _LogMelDraft(longest_s, self._budget, self._features, is_resampled)
        else:
            draft = _AudioDraft(0 if is_resampled else longest_s, self._budget, self.cache)
            try:
                yield draft
            finally:
                draft.path.unlink(missing_ok=True)


class Draft(ABC):
    def __init__(self, longest_s: float, budget: DiskBudget) -> None:
        self._left_s, self._budget, self._is_whole = longest_s, budget, False

    def write(self, audio: AudioStream) -> None:
        def blocks() -> Iterator[Samples]:
            for block in mono_blocks(audio):
                self._left_s -= len(block) / SAMPLE_RATE
                if self._left_s < 0:
                    raise _GaveUpError
                yield block

        if self._left_s:
            with suppress(_GaveUpError, DiskFullError):
                self._write(blocks())
                self._is_whole = True

    def keep(self, recording: Recording) -> list[Block]:
        """Take it for the whole of this recording. Returns the blocks of features to be cached."""
        with suppress(DiskFullError):
            return self._keep(recording) if self._is_whole else []
        return []

    @abstractmethod
    def _write(self, blocks: Iterator[Samples]) -> None: ...

    @abstractmethod
    def _keep(self, recording: Recording) -> list[Block]: ...


class _AudioDraft(Draft):
    def __init__(self, longest_s: float, budget: DiskBudget, cache: Path) -> None:
        super().__init__(longest_s, budget)
        self._cache, self.path = cache, cache / "audio" / f"{uuid4().hex}{filesystem.TMP_SUFFIX}"

    def _write(self, blocks: Iterator[Samples]) -> None:
        def within_budget(block: Samples) -> Samples:
            self._budget.reserve(len(block) / SAMPLE_RATE * resample.BYTES_PER_S, "Resampling")
            return block

        self.path.parent.mkdir(parents=True, exist_ok=True)
        sample_file.write(self.path, map(within_budget, blocks))

    def _keep(self, recording: Recording) -> list[Block]:
        cached = Excerpt.around(recording, 0, recording.duration_s).cached_at(self._cache)
        # The cache may be deleted at any time.
        with suppress(FileNotFoundError), filesystem.atomic_write(cached) as tmp:
            self.path.replace(tmp)
        return []


class _LogMelDraft(Draft):
    def __init__(
        self, longest_s: float, budget: DiskBudget, cached: FeatureCache, is_rounded: bool
    ) -> None:
        super().__init__(longest_s, budget)
        self._cached, self._spec, self._is_rounded = cached, cached.spec, is_rounded
        self._done: list[Frames] = []
        self._held = np.zeros(self._spec.lead, np.float32)

    def _write(self, blocks: Iterator[Samples]) -> None:
        size = self._spec.block_frames
        for block in blocks if self._is_rounded else _rounded(blocks):
            self._held = np.concatenate([self._held, block])
            while len(self._held) >= _samples_in(size, self._spec):
                self._compute(size)

    def _keep(self, recording: Recording) -> list[Block]:
        spec, size = self._spec, self._spec.block_frames
        frames = spec.frames(0, recording.duration_s)
        missing = sorted(self._cached.missing(Window(recording.sha256, frames)))
        self._budget.reserve(len(missing) * spec.block_bytes, f"Caching {spec.noun}")
        while left := frames[len(self._done) * size :]:
            self._compute(min(len(left), size))
        return [(recording.sha256, block, self._done[block]) for block in missing]

    def _compute(self, n_frames: int) -> None:
        """The next block. Samples after the recording are zeros."""
        samples = self._held[: (count := _samples_in(n_frames, self._spec))]
        if len(samples) < count:
            samples = np.concatenate([samples, np.zeros(count - len(samples), np.float32)])
        self._done.append(features.from_samples(samples, self._spec, "cpu"))
        self._held = self._held[n_frames * self._spec.hop :]


def _samples_in(n_frames: int, spec: FeatureSpec) -> int:
    start, stop = spec.samples(range(n_frames))
    return stop - start


def _rounded(blocks: Iterator[Samples]) -> Iterator[Samples]:
    """As from the resampled cache, which clips +1.0 by a step unless the audio goes beyond it."""
    highest = 0.0
    for steps in map(sample_file.to_steps, blocks):
        highest = max(highest, steps.max(initial=0))
        yield np.multiply(steps, 1 / FULL_SCALE, out=steps)
    if highest == FULL_SCALE:
        raise _GaveUpError
