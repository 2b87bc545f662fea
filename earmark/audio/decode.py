"""Any audio or video file as blocks of samples, so that memory does not grow with length."""

import os
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import ffmpeg
import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from earmark.errors import EarmarkError

SAMPLE_RATE = 44_100
FULL_SCALE = 32_768
FFMPEG_TIMEOUT_S = 900
_SLOWEST_BYTES_PER_S = 100_000  # A large file gets this much longer.
_BLOCK_SAMPLES = 1 << 18
# soundfile opens these in a few milliseconds. Starting ffmpeg costs over a hundred.
_SOUNDFILE_SUFFIXES = {".wav", ".flac", ".ogg", ".aif", ".aiff"}

Samples = NDArray[np.float32]


class UnreadableAudio(Exception):
    """The file is not audio that can be decoded. The message is the reason, for a table cell."""


class NoAudioTrack(UnreadableAudio):
    """A sound video file with nothing to hear."""


class CutOff(UnreadableAudio):
    """The file stops before its container says it should."""


@contextmanager
def open_audio(path: Path) -> Iterator[soundfile.SoundFile]:
    """Open a file for reading from its start, at its own rate and with all its channels."""
    with _open_directly(path) or _open_through_ffmpeg(path) as audio:
        yield audio


def read(audio: soundfile.SoundFile, count: int) -> Samples:
    """Up to so many finite (samples, channels)."""
    if audio.subtype == "PCM_16":  # libsndfile gives the same floats, but takes four times as long.
        block: Samples = audio.read(count, dtype="int16", always_2d=True).astype(np.float32)
        return np.multiply(block, 1 / FULL_SCALE, out=block)
    block = audio.read(count, dtype="float32", always_2d=True)
    return block if np.isfinite(block).all() else np.nan_to_num(block, posinf=1, neginf=-1)


def blocks(audio: soundfile.SoundFile) -> Iterator[Samples]:
    """The rest of an open file, as finite (samples, channels) blocks."""
    # Neither many channels nor a very low rate, once resampled, may make a block large.
    size = min(_BLOCK_SAMPLES, 8 * _BLOCK_SAMPLES // audio.channels, 60 * audio.samplerate)
    try:
        while len(block := read(audio, size)):
            yield block
    except soundfile.LibsndfileError as error:
        raise UnreadableAudio(f"cannot be decoded: {error.error_string}") from error


def mono_blocks(audio: soundfile.SoundFile, channel: int | None = None) -> Iterator[Samples]:
    """The rest of an open file at 44.1 kHz: one channel, or the mean of them all."""
    mono = (b.mean(axis=1) if channel is None else b[:, channel].copy() for b in blocks(audio))
    if audio.samplerate == SAMPLE_RATE:
        yield from mono
        return
    resampler = soxr.ResampleStream(audio.samplerate, SAMPLE_RATE, num_channels=1)
    yield from map(resampler.resample_chunk, mono)
    yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


def load(path: Path) -> Samples:
    """A whole file as mono at 44.1 kHz."""
    with open_audio(path) as audio:
        return np.concatenate([np.zeros(0, np.float32), *mono_blocks(audio)])


def lasts_beyond(path: Path, seconds: float) -> bool:
    """Found by seeking there, which is quick, since the length that a file states can be wrong."""
    # Sent past the end of an Ogg file, ffmpeg plays its last page. Its own times give that away.
    there = f"atrim=start={seconds}:duration=0.1"
    command = _ffmpeg(
        path, {"ss": seconds, "copyts": None, "start_at_zero": None}, format="u8", af=there
    )
    try:
        return bool(subprocess.run(command, capture_output=True, timeout=FFMPEG_TIMEOUT_S).stdout)
    except subprocess.TimeoutExpired:
        raise UnreadableAudio("cannot be decoded: timed out") from None


def require_ffmpeg() -> None:
    """A missing ffmpeg is the machine's fault, and must not be blamed on a recording."""
    if shutil.which("ffmpeg") is None:
        raise EarmarkError(
            "ffmpeg is not installed. Run `sudo apt-get install ffmpeg` or `brew install ffmpeg`."
        )


def _open_directly(path: Path) -> soundfile.SoundFile | None:
    """None for a codec that only ffmpeg has, and for no audio at all: ffmpeg will say which."""
    # As bytes, because soundfile cannot encode a name that is not UTF-8.
    return _opened(os.fsencode(path)) if path.suffix.lower() in _SOUNDFILE_SUFFIXES else None


def _opened(name_or_descriptor: bytes | int) -> soundfile.SoundFile | None:
    try:
        return soundfile.SoundFile(name_or_descriptor, closefd=False)
    except soundfile.LibsndfileError:
        return None


def _ffmpeg(path: Path, reading: dict[str, float | None], **output: object) -> list[str]:
    require_ffmpeg()
    # A download could be a playlist in disguise, so ffmpeg may not follow it to the network.
    command: list[str] = (
        ffmpeg.input(f"file:{path.absolute()}", protocol_whitelist="file", **reading)["a:0"]
        .output("pipe:", **output)
        .global_args("-nostdin", "-loglevel", "error")
        .compile()
    )
    return command


def _timeout_s(path: Path) -> float:
    return FFMPEG_TIMEOUT_S + (path.stat().st_size if path.exists() else 0) / _SLOWEST_BYTES_PER_S


@contextmanager
def _open_through_ffmpeg(path: Path) -> Iterator[soundfile.SoundFile]:
    # AU is the simplest format that states its rate and channels and still works in a pipe.
    command = _ffmpeg(path, {}, format="au", acodec="pcm_f32be")
    with (
        tempfile.TemporaryFile("w+", errors="replace") as log,
        # Out of the reach of Ctrl-C, or a good file would be noted as one that cannot be decoded.
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, process_group=0) as process,
    ):
        assert process.stdout is not None
        watchdog = threading.Timer(_timeout_s(path), process.kill)
        watchdog.daemon = True
        watchdog.start()
        try:
            if audio := _opened(process.stdout.fileno()):
                with audio:
                    yield audio
                if process.stdout.read(1):
                    return  # The reader needed no more, so how the file ends is no concern.
            failed = not audio or process.wait() != 0
        finally:
            watchdog.cancel()
            process.kill()
        log.seek(0)
        _raise_for(log.read(), failed)


def _raise_for(complaints: str, failed: bool) -> None:
    if "matches no streams" in complaints:
        raise NoAudioTrack("has no audio track")
    # ffmpeg exits 0 on a truncated file.
    if "File ended prematurely" in complaints or "partial file" in complaints:
        raise CutOff("is cut off")
    if failed:
        last_line = complaints.strip().rpartition("\n")[2]
        raise UnreadableAudio(f"cannot be decoded: {last_line.rpartition(': ')[2] or 'timed out'}")
