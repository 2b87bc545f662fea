"""The kinds of features that models take, and how a recording's frames fall into blocks."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from earmark.audio import pretrained
from earmark.audio.decode import SAMPLE_RATE
from earmark.audio.pretrained import Pretrained
from earmark.known_models import MODELS, takes_encoder
from earmark.workspace.keys import file_name

_STAGE_VERSION = 1  # Raise it when the same spec starts to give other numbers.


@dataclass(frozen=True)
class Spec:
    """Frame i is centred on sample i × hop of the recording, whatever clip it is read for."""

    name: str
    window: int
    hop: int
    bands: int
    rate: int = SAMPLE_RATE

    block_frames: ClassVar[int] = 256
    noun: ClassVar[str] = "log-mels"

    @property
    def key(self) -> str:
        return file_name(self.name, self, self.block_frames, _STAGE_VERSION)

    @property
    def frames_per_s(self) -> float:
        return self.rate / self.hop

    @property
    def block_bytes(self) -> int:
        return self.block_frames * self.bands * 2

    def frames(self, start_s: float, end_s: float) -> range:
        """The frames centred within a span, and always at least one."""
        last = round(end_s * self.rate) // self.hop
        return range(min(math.ceil(round(start_s * self.rate) / self.hop), last), last + 1)

    def samples(self, frames: range) -> tuple[int, int]:
        """The first sample that these frames hear, and one past the last."""
        return frames[0] * self.hop - self.window // 2, frames[-1] * self.hop + self.window // 2

    def blocks_of(self, frames: range) -> range:
        return range(frames[0] // self.block_frames, frames[-1] // self.block_frames + 1)


@dataclass(frozen=True)
class Embeddings(Spec):
    """Frame i speaks for the hop that starts at sample i × hop.

    The encoder hears several at once, in a window with one more hop on each side.
    """

    encoder: Pretrained = field(kw_only=True)

    block_frames: ClassVar[int] = 16
    noun: ClassVar[str] = "embeddings"

    @classmethod
    def of(cls, encoder: Pretrained) -> "Embeddings":
        return cls("probe", 48_000, 8_000, encoder.width, rate=16_000, encoder=encoder)

    def frames(self, start_s: float, end_s: float) -> range:
        last = max(0, (round(end_s * self.rate) - self.hop // 2) // self.hop)
        first = math.ceil((round(start_s * self.rate) - self.hop // 2) / self.hop)
        return range(min(first, last), last + 1)

    @property
    def frames_per_window(self) -> int:
        return self.window // self.hop - 2

    def samples(self, frames: range) -> tuple[int, int]:
        stop = frames.stop + -len(frames) % self.frames_per_window
        return (frames.start - 1) * self.hop, (stop + 1) * self.hop


SPECS = {name: Spec(name, **about.log_mels) for name, about in MODELS.items() if about.log_mels}
"""By the model that takes them."""


def spec_for(model: str, encoder: str, base: Path) -> Spec:
    """The probe's depends on its encoder, which must be on this machine."""
    return Embeddings.of(pretrained.find(encoder, base)) if takes_encoder(model) else SPECS[model]
