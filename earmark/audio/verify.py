"""Decode a recording from end to end, to learn whether it is usable and how long it is."""

import hashlib
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from earmark import sql
from earmark.audio.decode import (
    CODEC_PADDING_S,
    AudioStream,
    Damage,
    Samples,
    TruncatedAudioError,
    UnreadableAudioError,
    lasts_beyond,
    open_audio,
    to_mono,
)
from earmark.workspace import WorkspaceDir, database
from earmark.workspace.schemas.datasets import DecodeInfo

LONGEST_S = 25 * 3600  # A field recorder's whole day, with room to spare.
_LONG_S = 600  # Past this, seek ahead to refuse an overlong file without decoding it all.
_SILENT_PEAK = 1e-4  # Three steps of 16-bit audio.
_PHASE_CANCELLATION_RATIO = 0.01


class SilentAudioError(UnreadableAudioError):
    """The track is there, but muted."""


class TooLongError(UnreadableAudioError):
    """The recording goes on past the limit."""


@dataclass(frozen=True)
class AudioInfo:
    sha256: str
    duration_s: float
    channel: int | None
    """The one channel to use, where the mean of them all would cancel out."""
    channels: int
    track: int
    peak: float
    damage: Damage | None


@dataclass
class Measurements:
    """Of a file, once all its blocks have been read."""

    duration_s: float = 0.0
    peak: float = 0.0
    channel: int | None = None
    """As in `AudioInfo`."""


def verify(
    path: Path, longest_s: float = LONGEST_S, use: Callable[[AudioStream], None] | None = None
) -> AudioInfo:
    """Measure what can be decoded. Raises `UnreadableAudioError` if the file holds no sound.

    `use` may read the audio as it goes by.
    """
    with open_measured(path, longest_s) as (audio, found):
        if use:
            use(audio)
        deque(audio.blocks, maxlen=0)
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    return AudioInfo(
        sha256,
        found.duration_s,
        found.channel,
        audio.channels,
        audio.track,
        found.peak,
        audio.damage,
    )


@contextmanager
def open_measured(
    path: Path, longest_s: float = LONGEST_S
) -> Iterator[tuple[AudioStream, Measurements]]:
    """Open a file that is verified as it is read. Its blocks raise what `verify` would."""

    def measured(blocks: Iterator[Samples]) -> Iterator[Samples]:
        rate, samples, energy_of_mean, energies = audio.rate, 0, 0.0, np.zeros(audio.channels)
        for block in blocks:
            turns_long = samples <= _LONG_S * rate < samples + len(block)
            samples += len(block)
            if samples > longest_s * rate or (turns_long and lasts_beyond(path, longest_s)):
                raise TooLongError(
                    f"lasts over {longest_s / 3600:g} hours. Cut it into shorter files"
                )
            found.peak = max(found.peak, float(block.max()), -float(block.min()))
            if audio.channels > 1:
                energies += np.einsum("sc,sc->c", block, block)
                energy_of_mean += float(np.square(to_mono(block)).sum())
            yield block
        if samples == 0:
            raise TruncatedAudioError("is empty")
        if found.peak < _SILENT_PEAK:
            raise (
                TruncatedAudioError(audio.damage)
                if audio.damage == "is cut off"
                else SilentAudioError("is silent")
            )
        found.duration_s = samples / rate
        if energy_of_mean < _PHASE_CANCELLATION_RATIO * energies.max():
            found.channel = int(energies.argmax())

    if path.stat().st_size == 0:
        raise TruncatedAudioError("is empty")
    with open_audio(path) as audio:
        audio.blocks, found = measured(audio.blocks), Measurements()
        yield audio, found


def verify_download(path: Path, expected_s: float | None, longest_s: float) -> AudioInfo:
    """A download can be retried, so one that ends early is refused."""
    info = verify(path, longest_s)
    # Sites round their durations to whole seconds, and a video may outlast its sound a little.
    if expected_s is not None and info.duration_s < expected_s - max(1.5, 0.02 * expected_s):
        raise TruncatedAudioError(f"is cut off: {info.duration_s:.1f} s of {expected_s:.0f} s")
    if info.damage == "is cut off":
        raise TruncatedAudioError(info.damage)
    return info


class DecodingRows:
    """Makes the rows of the `decodings` table, which flag the files that format 1 misread.

    Samples are cached under their file's SHA-256. Workspace format 1 decoded some files wrongly,
    and stored the results under that hash. So those files get another id, and all the others keep
    their features and runs.
    """

    def __init__(self, workspace: WorkspaceDir) -> None:
        found = database.rows(workspace, sql.query("format_1_recordings"))
        self._format_1 = {row["sha256"]: row["durations_s"] for row in found}

    def row(self, path: str, info: AudioInfo | None) -> DecodeInfo:
        if info is None:
            return DecodeInfo(path)
        found = info.duration_s, info.channel, info.channels, info.damage
        return DecodeInfo(path, info.sha256, self._was_misread(info), *found)

    def is_from_format_1(self, info: AudioInfo) -> bool:
        return info.sha256 in self._format_1

    def _was_misread(self, info: AudioInfo) -> bool:
        """Format 1 lost audio, took the first track and clipped at full scale."""
        durations_s = self._format_1.get(info.sha256)
        return durations_s is not None and (
            not all(is_same_length(each, info.duration_s) for each in durations_s)
            or info.track > 0
            or info.peak > 1
        )


def is_same_length(earlier_s: float, now_s: float) -> bool:
    """Whether a file that an earlier decoder found so long has lost only its padding, if any."""
    return 0 <= earlier_s - now_s < CODEC_PADDING_S
