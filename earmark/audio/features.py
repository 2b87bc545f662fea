"""Which blocks of features some clips still need, and computing them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from earmark.audio.feature_cache import FeatureCache, Frames, Window
from earmark.audio.resample import Excerpt, Recording, Resampled
from earmark.audio.specs import Embeddings, Spec
from earmark.datasets.catalog import SettledClip
from earmark.workspace import Workspace


@dataclass(frozen=True)
class Wanted:
    """The missing blocks of one recording, and the audio that they are made from."""

    excerpt: Excerpt
    blocks: tuple[int, ...]


def window_of(clip: SettledClip, spec: Spec) -> Window:
    start_s, end_s = clip.start_s - clip.recording_offset_s, clip.end_s - clip.recording_offset_s
    # Taking the offset off again can leave the end a hair past the recording's.
    return Window(clip.recording, spec.frames(start_s, min(end_s, clip.recording_s)))


def recording_of(workspace: Workspace, clip: SettledClip) -> Recording:
    path = workspace.root / clip.recording_path
    is_damaged = clip.recording_damage is not None
    return Recording(clip.recording, path, clip.recording_s, clip.recording_channel, is_damaged)


def wanted(workspace: Workspace, clips: Iterable[SettledClip], spec: Spec) -> list[Wanted]:
    cache = FeatureCache(workspace.cache, spec)
    missing: dict[str, set[int]] = defaultdict(set)
    recordings = {}
    for clip in clips:
        if clip.status == "ready" and (blocks := cache.missing(window_of(clip, spec))):
            missing[clip.recording] |= blocks
            recordings[clip.recording] = recording_of(workspace, clip)
    return [wanted_of(recordings[sha256], blocks, spec) for sha256, blocks in missing.items()]


def wanted_of(recording: Recording, blocks: Iterable[int], spec: Spec) -> Wanted:
    ordered, block_s = tuple(sorted(blocks)), spec.block_frames / spec.frames_per_s
    excerpt = Excerpt.around(recording, ordered[0] * block_s, (ordered[-1] + 1) * block_s)
    return Wanted(excerpt, ordered)


def compute(
    want: Wanted, spec: Spec, cache: Path, device: str = "cpu"
) -> Iterator[tuple[str, int, Frames]]:
    """Each block on its own, so that its numbers never depend on which others were wanted."""
    # These load torch, which planning must not wait for.
    import torch

    from earmark.audio.embedding import embed
    from earmark.audio.logmel import log_mel

    recording = want.excerpt.recording
    all_frames = spec.frames(0, recording.duration_s)
    audio = Resampled(want.excerpt, cache)
    with audio.file:
        for block in want.blocks:
            frames = all_frames[block * spec.block_frames : (block + 1) * spec.block_frames]
            samples = audio.read_at(spec.rate, *spec.samples(frames))
            made = (
                embed(samples, spec, device)
                if isinstance(spec, Embeddings)
                else log_mel(samples, spec)
            )
            # numpy rounds alike, and takes ten times as long.
            yield recording.sha256, block, torch.from_numpy(made[: len(frames)]).half().numpy()
