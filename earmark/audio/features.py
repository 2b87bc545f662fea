"""Find which blocks of features are missing from the cache, and compute them.

torch and transformers are imported only where they are used, so that planning is quick.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from earmark.audio import pretrained, unrounded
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
    from earmark.audio.logmel import log_mel

    recording, size = missing.excerpt.recording, spec.block_frames
    all_frames = spec.frames(0, recording.duration_s)
    blocks = [all_frames[block * size : (block + 1) * size] for block in missing.blocks]
    audio = _read_spans(missing.excerpt, list(map(spec.samples, blocks)), spec, cache)
    for block, frames, samples in zip(missing.blocks, blocks, audio, strict=True):
        values = (
            embed(samples, spec, device)
            if isinstance(spec, EmbeddingSpec)
            else _as_float16(log_mel(samples, spec))
        )
        yield recording.sha256, block, values[: len(frames)]


def _read_spans(
    excerpt: Excerpt, spans: Sequence[tuple[int, int]], spec: FeatureSpec, cache: Path
) -> Iterator[Samples]:
    """From the resampled cache, except where that is too coarse for the encoder."""
    audio, exact = ExcerptReader(excerpt, cache), None
    with audio.file:
        for index, span in enumerate(spans):
            samples = audio.read_at(spec.rate, *span)
            is_coarse = _rounding_matters(samples, spec)
            if is_coarse and exact is None:
                exact = unrounded.read_spans(excerpt, spec.rate, spans[index:])
            finer = next(exact, samples) if exact else samples
            yield finer if is_coarse else samples


def _rounding_matters(samples: Samples, spec: FeatureSpec) -> bool:
    if isinstance(spec, EmbeddingSpec) and (range_db := spec.encoder.method.range_db):
        return unrounded.rounding_matters(_windows(samples, spec), range_db)
    return False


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


def embed(samples: Samples, spec: EmbeddingSpec, device: str) -> Frames:
    """(frames, width) embeddings of the range of samples that `spec.samples` gives."""
    return embed_windows(_windows(samples, spec), spec, device).reshape(-1, spec.bands)


def embed_windows(windows: Samples, spec: EmbeddingSpec, device: str = "cpu") -> Frames:
    """(windows, `spec.window`) at `spec.rate` to (windows, `spec.frames_per_window`, width).

    The values are those that the cache would hold. A window's first and last hop are only context.
    """
    embeddings = np.empty((len(windows), spec.frames_per_window, spec.bands), np.float16)
    batch_size = spec.block_frames // spec.frames_per_window
    for start in range(0, len(windows), batch_size):
        batch = np.array(windows[start : start + batch_size], np.float32, order="C")
        hops = _load_encoder(spec, device).embed(batch, parts=spec.window // spec.hop)
        inner = hops[:, 1:-1].clip(-_FLOAT16_MAX, _FLOAT16_MAX)
        embeddings[start : start + batch_size] = _as_float16(inner)
    return embeddings


def _windows(samples: Samples, spec: EmbeddingSpec) -> Samples:
    return sliding_window_view(samples, spec.window)[:: spec.frames_per_window * spec.hop]


def _as_float16(values: NDArray[np.float32]) -> Frames:
    """numpy rounds the same way, but takes ten times as long."""
    import torch

    return torch.from_numpy(values).half().numpy()


@lru_cache(maxsize=2)  # Comparing two versions of a run can take two.
def _load_encoder(spec: EmbeddingSpec, device: str) -> "Encoder":
    folder = pretrained.folder_of(spec.encoder)
    from earmark.nn import encoders
    from earmark.nn.devices import DeviceUnavailableError

    try:
        return encoders.KINDS[spec.encoder.kind](folder, spec.window, spec.encoder.method, device)
    except DeviceUnavailableError as error:
        raise EarmarkError(f"machine.device: {error}") from None
    except encoders.UnusableEncoderError as reason:
        raise InputError(f"The encoder {spec.encoder.source} cannot be used: {reason}") from None
