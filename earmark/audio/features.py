"""Find which blocks of features are missing from the cache, and compute them.

torch, librosa and transformers are imported only where they are used, so that planning is quick.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from earmark.audio import pretrained
from earmark.audio.decode import Samples
from earmark.audio.feature_cache import FeatureCache, Frames, Window
from earmark.audio.resample import Excerpt, ExcerptReader, Recording, needs_resampling, resample
from earmark.audio.specs import EmbeddingSpec, FeatureSpec
from earmark.errors import EarmarkError, InputError
from earmark.workspace import WorkspaceDir
from earmark.workspace.schemas.datasets import ResolvedClip

if TYPE_CHECKING:
    from earmark.nn.encoders import Encoder

_FLOAT16_MAX = float(np.finfo(np.float16).max)


@dataclass(frozen=True)
class MissingBlocks:
    """The missing blocks of one recording, and the audio that they are made from."""

    excerpt: Excerpt
    blocks: tuple[int, ...]


def window_of(clip: ResolvedClip, spec: FeatureSpec) -> Window:
    start_s, end_s = clip.start_s - clip.recording_offset_s, clip.end_s - clip.recording_offset_s
    # Rounding in that subtraction can put the end just past the recording's.
    return Window(clip.recording, spec.frames(start_s, min(end_s, clip.recording_s)))


def recording_of(workspace: WorkspaceDir, clip: ResolvedClip) -> Recording:
    path = workspace.root / clip.recording_path
    is_damaged = clip.recording_damage is not None
    return Recording(clip.recording, path, clip.recording_s, clip.recording_channel, is_damaged)


def missing_blocks(
    workspace: WorkspaceDir, clips: Iterable[ResolvedClip], spec: FeatureSpec
) -> list[MissingBlocks]:
    cache = FeatureCache(workspace.cache, spec)
    missing: dict[str, set[int]] = defaultdict(set)
    recordings = {}
    for clip in clips:
        if clip.status == "ready" and (blocks := cache.missing(window_of(clip, spec))):
            missing[clip.recording] |= blocks
            recordings[clip.recording] = recording_of(workspace, clip)
    return [
        blocks_to_compute(recordings[sha256], blocks, spec) for sha256, blocks in missing.items()
    ]


def blocks_to_compute(
    recording: Recording, blocks: Iterable[int], spec: FeatureSpec
) -> MissingBlocks:
    ordered, block_s = tuple(sorted(blocks)), spec.block_frames / spec.frames_per_s
    excerpt = Excerpt.around(recording, ordered[0] * block_s, (ordered[-1] + 1) * block_s)
    return MissingBlocks(excerpt, ordered)


def compute(
    missing: MissingBlocks, spec: FeatureSpec, cache: Path, device: str = "cpu"
) -> Iterator[tuple[str, int, Frames]]:
    """Yield (recording, block, frames). A block's values do not depend on the other blocks."""
    import torch

    from earmark.audio.logmel import log_mel

    recording = missing.excerpt.recording
    all_frames = spec.frames(0, recording.duration_s)
    audio = ExcerptReader(missing.excerpt, cache)
    with audio.file:
        for block in missing.blocks:
            frames = all_frames[block * spec.block_frames : (block + 1) * spec.block_frames]
            samples = audio.read_at(spec.rate, *spec.samples(frames))
            values = (
                embed(samples, spec, device)
                if isinstance(spec, EmbeddingSpec)
                else log_mel(samples, spec)
            )
            # numpy rounds the same way, but takes ten times as long.
            yield recording.sha256, block, torch.from_numpy(values[: len(frames)]).half().numpy()


@contextmanager
def compute_uncached(
    recording: Recording, frames: range, spec: FeatureSpec, device: str = "cpu"
) -> Iterator[Frames]:
    """The same values, without touching the cache. They are memory-mapped, so any length fits."""
    missing = blocks_to_compute(recording, spec.blocks_of(frames), spec)
    with TemporaryDirectory(prefix="earmark-") as folder:
        scratch = Path(folder)
        if needs_resampling(missing.excerpt, scratch):
            resample(missing.excerpt, scratch)
        with (scratch / "log-mel").open("wb") as file:
            blocks = compute(missing, spec, scratch, device)
            file.writelines(block.tobytes() for *_, block in blocks)
        whole = np.memmap(file.name, np.float16, "r").reshape(-1, spec.bands)
        yield whole[frames.start % spec.block_frames :][: len(frames)]


def embed(samples: Samples, spec: EmbeddingSpec, device: str) -> NDArray[np.float32]:
    """(frames, width) embeddings of the range of samples that `spec.samples` gives."""
    windows = sliding_window_view(samples, spec.window)[:: spec.frames_per_window * spec.hop].copy()
    hops = _load_encoder(spec, device).embed(windows, parts=spec.window // spec.hop)
    return hops[:, 1:-1].reshape(-1, spec.bands).clip(-_FLOAT16_MAX, _FLOAT16_MAX)


@lru_cache(maxsize=1)
def _load_encoder(spec: EmbeddingSpec, device: str) -> "Encoder":
    folder = pretrained.folder_of(spec.encoder)
    from earmark.nn import encoders
    from earmark.nn.devices import DeviceUnavailableError

    try:
        return encoders.KINDS[spec.encoder.kind](folder, spec.window, device)
    except DeviceUnavailableError as error:
        raise EarmarkError(f"machine.device: {error}") from None
    except encoders.UnusableEncoderError as reason:
        raise InputError(f"The encoder {spec.encoder.source} cannot be used: {reason}") from None
