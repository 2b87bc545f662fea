"""The kinds of log-mel that models take, and how a recording's frames fall into blocks."""

import math
from dataclasses import dataclass

from earmark.audio.decode import SAMPLE_RATE
from earmark.workspace.keys import file_name

BLOCK_FRAMES = 256
_STAGE_VERSION = 1  # Raise it when the same spec starts to give other numbers.


@dataclass(frozen=True)
class Spec:
    """Frame i is centred on sample i × hop of the recording, whatever clip it is read for."""

    name: str
    window: int
    hop: int
    bands: int
    rate: int = SAMPLE_RATE  # Or a whole fraction of it.

    @property
    def key(self) -> str:
        return file_name(self.name, self, BLOCK_FRAMES, _STAGE_VERSION)

    @property
    def frames_per_s(self) -> float:
        return self.rate / self.hop

    @property
    def block_bytes(self) -> int:
        return BLOCK_FRAMES * self.bands * 2

    def frames(self, start_s: float, end_s: float) -> range:
        """The frames centred within a span, and always at least one."""
        last = round(end_s * self.rate) // self.hop
        return range(min(math.ceil(round(start_s * self.rate) / self.hop), last), last + 1)


def blocks_of(frames: range) -> range:
    return range(frames[0] // BLOCK_FRAMES, frames[-1] // BLOCK_FRAMES + 1)


SPECS = {
    "walnet": Spec("walnet", window=1024, hop=512, bands=128),
    "piczak": Spec("piczak", window=1024, hop=512, bands=60, rate=22_050),
}
"""By the model that takes them."""
