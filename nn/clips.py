"""The data interface of training and inference: clips of features, read on demand."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

LogMel = NDArray[np.float16]
"""(frames, bands), in dB."""

SILENCE_DB = -100.0


class Clips(Protocol):
    """Clips that can be read in any order, from any thread."""

    @property
    def lengths(self) -> Sequence[int]:
        """Frames in each clip."""

    def read(self, index: int) -> LogMel:
        """One whole clip."""


@dataclass(frozen=True)
class LabelledClips:
    """Clips and their (clips, labels) targets. A clip may have several labels, or none."""

    clips: Clips
    targets: NDArray[np.bool_]
    groups: Sequence[str] | None = None
    """The recording that each clip was cut from. None means one recording per clip."""

    def __post_init__(self) -> None:
        if self.targets.ndim != 2 or len(self.targets) != len(self.clips.lengths):
            raise ValueError(
                f"{len(self.clips.lengths)} clips need one row of targets each, "
                f"but the targets have shape {self.targets.shape}."
            )


def stream(clips: Clips, order: Iterable[int], ahead: int) -> Iterator[LogMel]:
    """Yield clips in `order`, while a thread prefetches up to `ahead` of them."""
    with ThreadPoolExecutor(max_workers=1, thread_name_prefix="read-clips") as reader:
        reads: deque[Future[LogMel]] = deque()
        for index in order:
            reads.append(reader.submit(clips.read, index))
            if len(reads) > ahead:
                yield reads.popleft().result()
        while reads:
            yield reads.popleft().result()
