"""The features that each model takes, and how a recording's frames are grouped into blocks."""

import math
from dataclasses import astuple, dataclass, field
from pathlib import Path
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from earmark.audio import auto_encoder, pretrained
from earmark.audio.decode import SAMPLE_RATE
from earmark.audio.pretrained import Pretrained
from earmark.errors import InputError
from earmark.nn import registry
from earmark.nn.embedding_method import FORMAT_1
from earmark.workspace.keys import safe_file_name

ENCODER_WINDOW_HOP_S = 2  # From the start of one window of an encoder to the next.
_STAGE_VERSION = 1  # Raise it when the same spec starts to give other numbers.


@dataclass(frozen=True)
class FeatureSpec:
    """Frame i is centred on sample i × hop of the recording, whatever clip it is read for."""

    name: str
    window: int  # Samples in one analysis window. For log-mels, librosa's n_fft.
    hop: int  # Samples from one frame to the next.
    bands: int  # Values per frame: n_mels, or an embedding's width.
    rate: int = SAMPLE_RATE

    block_frames: ClassVar[int] = 256
    noun: ClassVar[str] = "log-mels"

    @property
    def key(self) -> str:
        return safe_file_name(self.name, self._identity(), self.block_frames, _STAGE_VERSION)

    @property
    def frames_per_s(self) -> float:
        return self.rate / self.hop

    @property
    def frames_per_window(self) -> int:
        return 1

    @property
    def window_hop(self) -> int:
        """Samples from one window to the next."""
        return self.frames_per_window * self.hop

    @property
    def lead(self) -> int:
        """The samples of silence before a recording, at which its first window starts."""
        return -self.samples(range(1))[0]

    @property
    def block_bytes(self) -> int:
        return self.block_frames * self.bands * 2

    def frames(self, start_s: float, end_s: float) -> range:
        """The frames centred within a span, and always at least one."""
        last = round(end_s * self.rate) // self.hop
        return range(min(math.ceil(round(start_s * self.rate) / self.hop), last), last + 1)

    def samples(self, frames: range) -> tuple[int, int]:
        """The first sample that these frames depend on, and one past the last."""
        return frames[0] * self.hop - self.window // 2, frames[-1] * self.hop + self.window // 2

    def blocks_of(self, frames: range) -> range:
        return range(frames[0] // self.block_frames, frames[-1] // self.block_frames + 1)

    def _identity(self) -> str:
        """The text that is hashed into the keys of cached features and runs. It must not change."""
        return f"Spec({self._shared_identity()})"

    def _shared_identity(self) -> str:
        return (
            f"name={self.name!r}, window={self.window}, hop={self.hop}, bands={self.bands}, "
            f"rate={self.rate}"
        )


@dataclass(frozen=True)
class EmbeddingSpec(FeatureSpec):
    """Frame i is the embedding of the hop that starts at sample i × hop.

    The encoder takes several hops at once, in a window with one hop of context on each side.
    """

    encoder: Pretrained = field(kw_only=True)

    block_frames: ClassVar[int] = 16
    noun: ClassVar[str] = "embeddings"

    @classmethod
    def for_encoder(cls, encoder: Pretrained) -> "EmbeddingSpec":
        rate, hop = 16_000, 8_000
        window = ENCODER_WINDOW_HOP_S * rate + 2 * hop
        return cls("probe", window, hop, encoder.width, rate=rate, encoder=encoder)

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

    def _identity(self) -> str:
        encoder = self.encoder
        method = "" if encoder.method == FORMAT_1 else f", method={astuple(encoder.method)}"
        return (
            f"Embeddings({self._shared_identity()}, encoder=Pretrained(kind={encoder.kind!r}, "
            f"width={encoder.width}, digest={encoder.digest!r}{method}))"
        )


SPECS = {
    name: FeatureSpec(name, mel.n_fft, mel.hop_length, mel.n_mels, mel.sr)
    for name, model in registry.MODELS.items()
    if (mel := model.log_mels)
}
"""The log-mels of each built-in model that takes them."""


def mel_filters(spec: FeatureSpec) -> NDArray[np.float32]:
    """(bands, bins): `librosa.filters.mel`, bit for bit. Importing that takes a second.

    They are triangles of unit area on Slaney's scale, which is linear up to 1 kHz, or 15 mels.
    """
    hz_per_mel, log_step = 200 / 3, np.log(6.4) / 27
    knee = 1000 / hz_per_mel
    mels = np.linspace(0, knee + np.log(spec.rate / 2 / 1000) / log_step, spec.bands + 2)
    edges_hz = np.where(mels < knee, hz_per_mel * mels, 1000 * np.exp(log_step * (mels - knee)))
    offsets = edges_hz[:, None] - np.fft.rfftfreq(spec.window, 1 / spec.rate)
    widths = np.diff(edges_hz)[:, None]
    slopes = np.minimum(-offsets[:-2] / widths[:-1], offsets[2:] / widths[1:])
    triangles: NDArray[np.float32] = slopes.clip(min=0).astype(np.float32)
    triangles *= 2 / (edges_hz[2:] - edges_hz[:-2])[:, None]
    return triangles


def log_mel_spec(model: str) -> FeatureSpec:
    """A user's own model takes WAL-Net's log-mels, and shares their cache."""
    if not registry.is_valid(model):
        raise InputError(f'No model "{model}". It should be {registry.CHOICES}.')
    return SPECS["walnet" if registry.is_custom(model) else model]


def spec_for(model: str, encoder: str, base: Path) -> FeatureSpec:
    """Any model's features. The probe's depend on its encoder, which must be on this machine."""
    if registry.takes_encoder(model):
        source = auto_encoder.best_downloaded() if encoder == registry.AUTO_ENCODER else encoder
        return EmbeddingSpec.for_encoder(pretrained.find(source, base))
    return log_mel_spec(model)
