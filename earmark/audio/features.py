"""Find which blocks of features are missing from the cache, and compute them.

torch and transformers are imported only where they are used, so that planning is quick.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from safetensors import SafetensorError

from earmark.audio import pretrained, unrounded
from earmark.audio.decode import Samples
from earmark.audio.feature_cache import Block, FeatureCache, Frames, Window
from earmark.audio.resample import Excerpt, ExcerptReader, Recording, needs_resampling, resample
from earmark.audio.specs import EmbeddingSpec, FeatureSpec, mel_filters
from earmark.errors import EarmarkError, InputError
from earmark.nn import onnx_features
from earmark.nn.embedding_method import WHISPER_FRAME, WHISPER_HOP
from earmark.nn.onnx_features import FLOAT16_MAX
from earmark.nn.onnx_graph import InvalidModelError, Session
from earmark.workspace import WorkspaceDir
from earmark.workspace.schemas.datasets import ResolvedClip

if TYPE_CHECKING:
    from onnx import ModelProto

    from earmark.nn.encoders import Encoder

WINDOWS_PER_BATCH = 3  # Of an encoder, on one core. More would not fit in its cache.
_WIDEST_IN_ONNX = 60_000  # Wider are all the layers of whisper-large, which pass ONNX's 2 GB.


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
) -> Iterator[Block]:
    """A block's values do not depend on the other blocks."""
    recording, size = missing.excerpt.recording, spec.block_frames
    all_frames = spec.frames(0, recording.duration_s)
    blocks = [all_frames[block * size : (block + 1) * size] for block in missing.blocks]
    audio = _read_spans(missing.excerpt, list(map(spec.samples, blocks)), spec, cache)
    for block, frames, samples in zip(missing.blocks, blocks, audio, strict=True):
        yield recording.sha256, block, from_samples(samples, spec, device)[: len(frames)]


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
        return unrounded.rounding_matters(as_windows(samples, spec), range_db)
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


def from_samples(samples: Samples, spec: FeatureSpec, device: str) -> Frames:
    """The (frames, bands) of a range of samples that `spec.samples` gives."""
    if isinstance(spec, EmbeddingSpec):
        return embed(samples, spec, device)
    from earmark.audio.logmel import log_mel

    return _as_float16(log_mel(samples, spec))


def embed(samples: Samples, spec: EmbeddingSpec, device: str) -> Frames:
    return embed_windows(as_windows(samples, spec), spec, device).reshape(-1, spec.bands)


def embed_windows(windows: Samples, spec: EmbeddingSpec, device: str = "cpu") -> Frames:
    """(windows, `spec.window`) at `spec.rate` to (windows, `spec.frames_per_window`, width).

    The values are those that the cache would hold. A window's first and last hop are only context.
    """
    if not len(windows):
        return np.empty((0, spec.frames_per_window, spec.bands), np.float16)
    return _load_encoder(spec, device)(np.asarray(windows, np.float32))


def as_windows(samples: Samples, spec: FeatureSpec) -> Samples:
    return sliding_window_view(samples, spec.window)[:: spec.window_hop]


def needs_torch(spec: FeatureSpec) -> bool:
    """Whether `from_samples` loads it on the CPU, where most Whispers run in onnxruntime."""
    if not (isinstance(spec, EmbeddingSpec) and spec.encoder.kind == "whisper"):
        return True
    is_too_large = spec.bands > _WIDEST_IN_ONNX
    return is_too_large or not pretrained.has_safetensors(pretrained.folder_of(spec.encoder))


def one_thread_per_shard() -> AbstractContextManager[object]:
    """For shards of log-mels that fill this machine's cores, where torch's threads would spin."""
    from earmark.nn import devices

    return devices.single_threaded()


def as_onnx(spec: FeatureSpec) -> "ModelProto":
    """The graph from (windows, `spec.window`) to (windows, `spec.frames_per_window`, bands)."""
    if not isinstance(spec, EmbeddingSpec):
        return onnx_features.log_mels(mel_filters(spec))
    parts, method = spec.window // spec.hop, spec.encoder.method
    if needs_torch(spec):
        return _torch_encoder(spec, "cpu", exact=True).as_onnx(parts)
    try:
        config, weights = pretrained.read_whisper(pretrained.folder_of(spec.encoder), method.layers)
        bands = weights["conv1.weight"].shape[1]
        filters = mel_filters(FeatureSpec("whisper", WHISPER_FRAME, WHISPER_HOP, bands, spec.rate))
        return onnx_features.whisper(weights, config, filters, method, spec.window, parts)
    except KeyError as name:
        raise _unusable(spec, f"it lacks {name.args[0]}.") from None
    except (SafetensorError, InvalidModelError) as reason:
        raise _unusable(spec, reason) from None


def _as_float16(values: NDArray[np.float32]) -> Frames:
    """numpy rounds the same way, but takes ten times as long."""
    import torch

    return torch.from_numpy(values).half().numpy()


@lru_cache(maxsize=2)  # Comparing two versions of a run can take two.
def _load_encoder(spec: EmbeddingSpec, device: str) -> Callable[[Samples], Frames]:
    if needs_torch(spec) or (device != "cpu" and choose_device(device) != "cpu"):
        return partial(_embed_with_torch, _torch_encoder(spec, device), spec)
    try:
        session = Session(as_onnx(spec))
        session(np.zeros((1, spec.window), np.float32))  # Its weights may not fit each other.
    except InvalidModelError as reason:
        raise _unusable(spec, reason) from None
    return partial(session.in_batches, most=WINDOWS_PER_BATCH)


def choose_device(device: str) -> str:
    """Resolve `machine.device`. This loads torch."""
    from earmark.nn import devices

    try:
        return devices.choose(device).type
    except devices.DeviceUnavailableError as error:
        raise EarmarkError(f"machine.device: {error}") from None


def _torch_encoder(spec: EmbeddingSpec, device: str, exact: bool = False) -> "Encoder":
    folder, encoder = pretrained.folder_of(spec.encoder), spec.encoder
    from earmark.nn import encoders

    try:
        kind = encoders.KINDS[encoder.kind]
        return kind(folder, spec.window, encoder.method, choose_device(device), exact)
    except encoders.UnusableEncoderError as reason:
        raise _unusable(spec, reason) from None


def _embed_with_torch(encoder: "Encoder", spec: EmbeddingSpec, windows: Samples) -> Frames:
    size, embeddings = spec.block_frames // spec.frames_per_window, []
    for start in range(0, len(windows), size):
        batch = np.array(windows[start : start + size], order="C")
        hops = encoder.embed(batch, parts=spec.window // spec.hop)
        embeddings.append(_as_float16(hops[:, 1:-1].clip(-FLOAT16_MAX, FLOAT16_MAX)))
    return np.concatenate(embeddings)


def _unusable(spec: EmbeddingSpec, reason: object) -> InputError:
    return InputError(f"The encoder {spec.encoder.source} cannot be used: {reason}")
