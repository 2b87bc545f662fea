"""What the networks read: log-mel clips, streamed from wherever they are stored."""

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
class Labelled:
    """Clips and their (clips, labels) targets. A clip may have several labels, or none."""

    clips: Clips
    targets: NDArray[np.bool_]
    groups: Sequence[str] | None = None
    """The recording that each clip was cut from. None says that each has its own."""

    def __post_init__(self) -> None:
        if self.targets.ndim != 2 or len(self.targets) != len(self.clips.lengths):
            raise ValueError(
                f"{len(self.clips.lengths)} clips need one row of targets each, "
                f"but the targets have shape {self.targets.shape}."
            )


def stream(clips: Clips, order: Iterable[int], ahead: int) -> Iterator[LogMel]:
    """Yield clips in `order`, while a thread reads up to `ahead` of those that come next."""
    with ThreadPoolExecutor(max_workers=1, thread_name_prefix="read-clips") as reader:
        reads: deque[Future[LogMel]] = deque()
        for index in order:
            reads.append(reader.submit(clips.read, index))
            if len(reads) > ahead:
                yield reads.popleft().result()
        while reads:
            yield reads.popleft().result()
