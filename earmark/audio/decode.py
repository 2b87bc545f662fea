"""Decode any audio or video file in blocks, with libsndfile, PyAV or ffmpeg, in constant memory.

The result is what a player would play: the whole default track, not normalised, and aligned with
the video's timestamps.
"""

import os
import subprocess
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Literal

import ffmpeg
import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from earmark.audio import ffmpeg_process, headers
from earmark.audio.ffmpeg_process import TIMEOUT_S, Log, ffmpeg_command, ffmpeg_input

SAMPLE_RATE = 44_100
FULL_SCALE = 32_768
CODEC_PADDING_S = 0.1  # Older decoders give what pads AAC's last frame, and newer ones drop it.
_BLOCK_SAMPLES = 1 << 18
_MAX_AMPLITUDE = 65_535  # Times full scale. Some programs write 16-bit values as floats.
_SYNC_S = 0.05  # A smaller gap in the timestamps is a codec's delay, or rounding.

# Logs when the audio starts, and fills later gaps with silence. aresample's own `first_pts` would
# fill the start too, but again from 0 each time that the rate or the channels change.
_SYNC_FILTER = (
    "ametadata=add:start:1:enable='eq(n,0)',ametadata=print:start,"
    f"aresample=async=1:min_hard_comp={_SYNC_S}"
)
Samples = NDArray[np.float32]
Damage = Literal["is cut off", "is damaged in places"]


class UnreadableAudioError(Exception):
    """The file is not audio that can be decoded. The message is the reason, for a table cell."""


class NoAudioTrackError(UnreadableAudioError):
    """A valid video file with no audio track."""


class TruncatedAudioError(UnreadableAudioError):
    """The file stops before its container says it should."""


@dataclass
class AudioStream:
    """An open file, at its own rate and with all its channels."""

    rate: int
    channels: int
    blocks: Iterator[Samples]
    """Finite (samples, channels). Float audio may go beyond full scale."""
    track: int = 0
    """Which of the file's audio tracks it is."""
    damage: Damage | None = None
    """Known once the blocks have ended."""


@contextmanager
def open_audio(path: Path) -> Iterator[AudioStream]:
    header = headers.inspect(path)
    with ExitStack() as stack:
        if file := open_with_libsndfile(path, header):
            audio = _decode_libsndfile(path, stack.enter_context(file), stack)
        elif header.container and (opened := _decode_libav(path, header.container, stack)):
            audio = opened
        elif header.links:
            audio = _decode_chain(path, header.links, stack)
        else:
            sync = _SYNC_FILTER if header.has_timestamps else "anull"
            audio = stack.enter_context(_decode_default_track(path, header.ffmpeg_options, af=sync))
        if header.is_cut_off:
            audio.damage = "is cut off"
        yield audio


def open_with_libsndfile(path: Path, header: headers.Header) -> soundfile.SoundFile | None:
    """The file in libsndfile, unless it needs ffmpeg."""
    if header.libsndfile_reads_all:
        # By descriptor, because libsndfile would otherwise guess the format from the suffix.
        with suppress(soundfile.LibsndfileError):  # A codec that only ffmpeg has.
            file = soundfile.SoundFile(os.open(path, os.O_RDONLY))
            if not file.subtype.startswith("MPEG"):  # It guesses the length of those.
                return file
            file.close()
    return None


def read(file: soundfile.SoundFile, count: int) -> Samples:
    """Read up to `count` samples, as finite (samples, channels)."""
    if file.subtype == "PCM_16":  # libsndfile gives the same floats, but takes four times as long.
        steps = file.read(count, dtype="int16", always_2d=True)
        block: Samples = np.multiply(steps, np.float32(1 / FULL_SCALE))
        return block
    return finite(file.read(count, dtype="float32", always_2d=True))


def finite(block: Samples) -> Samples:
    if -_MAX_AMPLITUDE <= block.min(initial=0) <= block.max(initial=0) <= _MAX_AMPLITUDE:
        return block
    return np.nan_to_num(block, posinf=1, neginf=-1).clip(-_MAX_AMPLITUDE, _MAX_AMPLITUDE)


def mono_blocks(audio: AudioStream, channel: int | None = None) -> Iterator[Samples]:
    """The rest of an open file at 44.1 kHz: one channel, counted from 0, or the mean of all."""
    return resampled((to_mono(block, channel) for block in audio.blocks), audio.rate, SAMPLE_RATE)


def to_mono(block: Samples, channel: int | None = None) -> Samples:
    if channel is not None or block.shape[1] == 1:
        return block[:, channel or 0].copy()
    # For two channels this is `mean`, which is ten times slower along so short an axis.
    return (block[:, 0] + block[:, 1]) / 2 if block.shape[1] == 2 else block.mean(axis=1)


def resampled(blocks: Iterable[Samples], rate: int, new_rate: int) -> Iterator[Samples]:
    if rate == new_rate:
        yield from blocks
        return
    resampler = soxr.ResampleStream(rate, new_rate, num_channels=1)
    yield from map(resampler.resample_chunk, blocks)
    yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


def load(path: Path) -> Samples:
    """A whole file as mono at 44.1 kHz."""
    with open_audio(path) as audio:
        return np.concatenate([np.zeros(0, np.float32), *mono_blocks(audio)])


def has_audio(path: Path) -> bool:
    with suppress(UnreadableAudioError), ExitStack() as stack:
        return path.is_file() and any(map(len, stack.enter_context(open_audio(path)).blocks))
    return False


def lasts_beyond(path: Path, seconds: float) -> bool:
    """Whether there is audio after this time. It seeks, since a stated duration can be wrong."""
    # Seeking past the end of an Ogg file gives its last page, which `atrim` drops by timestamp.
    trim = f"atrim=start={seconds}:duration=0.1"
    options = headers.inspect(path).ffmpeg_options
    source = ffmpeg_input(path, **options, ss=seconds, copyts=None, start_at_zero=None)
    command = ffmpeg_command(source["a:0"].output("pipe:", format="u8", af=trim))
    try:
        return bool(subprocess.run(command, capture_output=True, timeout=TIMEOUT_S).stdout)
    except subprocess.TimeoutExpired:
        raise UnreadableAudioError("cannot be decoded: timed out") from None


def _block_size(file: soundfile.SoundFile) -> int:
    """Neither many channels nor a very low rate, once resampled, may make a block large."""
    size: int = min(_BLOCK_SAMPLES, 8 * _BLOCK_SAMPLES // file.channels, 60 * file.samplerate)
    return size


def _decode_libsndfile(path: Path, file: soundfile.SoundFile, stack: ExitStack) -> AudioStream:
    def blocks() -> Iterator[Samples]:
        position = 0
        try:
            while len(block := read(file, _block_size(file))):
                position += len(block)
                yield block
        except soundfile.LibsndfileError:  # It stops at a bad frame, and ffmpeg reads on.
            rest = stack.enter_context(_decode_default_track(path, {}))
            position = yield from _skipping(position, rest.blocks)
            audio.damage = "is damaged in places"
        if file.format == "FLAC" and position < file.frames:
            audio.damage = "is cut off"

    audio = AudioStream(file.samplerate, file.channels, blocks())
    return audio


def _decode_libav(path: Path, container: str, stack: ExitStack) -> AudioStream | None:
    """None if the file needs ffmpeg from its start."""
    from earmark.audio import libav

    def blocks() -> Iterator[Samples]:
        position = 0
        try:
            for _, block in chain([(rate, first)], later):
                position += len(block)
                yield finite(block)
        except libav.NeedsFfmpegError:
            rest = stack.enter_context(_decode_default_track(path, {}))
            yield from _skipping(position, rest.blocks)
            audio.damage = rest.damage

    later = stack.enter_context(closing(libav.decode(path, container, _BLOCK_SAMPLES)))
    try:
        rate, first = next(later)
    except libav.NeedsFfmpegError:
        return None
    audio = AudioStream(rate, first.shape[1], blocks())
    return audio


def _skipping(count: int, blocks: Iterable[Samples]) -> Generator[Samples, None, int]:
    """All but the first `count` samples. Returns how many there were in all."""
    position = 0
    for block in blocks:
        if len(unseen := block[max(0, count - position) :]):
            yield unseen
        position += len(block)
    return position


def _decode_chain(path: Path, links: Sequence[range], stack: ExitStack) -> AudioStream:
    """Decode a chained file link by link: newer ffmpegs stop where the rate or channels change."""

    def open_link(link: range, **output_options: int) -> AbstractContextManager[AudioStream]:
        return _decode_default_track(
            path, {"start": link.start, "end": link.stop}, **output_options
        )

    def blocks() -> Generator[Samples]:
        yield from first.blocks
        audio.damage = audio.damage or first.damage
        for link in links[1:]:
            try:
                with open_link(link, ar=audio.rate, ac=audio.channels) as part:
                    yield from part.blocks
                audio.damage = audio.damage or part.damage
            except UnreadableAudioError:
                audio.damage = audio.damage or "is damaged in places"

    first = stack.enter_context(open_link(links[0]))
    audio = AudioStream(first.rate, first.channels, stack.enter_context(closing(blocks())))
    return audio


class _WrongTrackError(Exception):
    """The track that was opened is not the default one, whose number this carries."""


@contextmanager
def _decode_default_track(
    path: Path, options: Mapping[str, object], **output_options: object
) -> Iterator[AudioStream]:
    """Open the first track marked as default, else the first. ffmpeg would go by channels too."""
    with ExitStack() as stack:
        try:
            audio = stack.enter_context(_decode_ffmpeg(path, options, 0, **output_options))
        except _WrongTrackError as default:
            audio = stack.enter_context(
                _decode_ffmpeg(path, options, default.args[0], **output_options)
            )
        yield audio


@contextmanager
def _decode_ffmpeg(
    path: Path, options: Mapping[str, object], track: int, **output_options: object
) -> Iterator[AudioStream]:
    source, output_options = ffmpeg_input(path, **options), {"af": _SYNC_FILTER} | output_options
    # AU is the simplest format that states its rate and channels and still works in a pipe.
    sound = source[f"a:{track}"].output("pipe:", format="au", acodec="pcm_f32be", **output_options)
    # An MPEG stream's clock starts with the first of the streams in use.
    picture = source["V?"].output("-", format="null", codec="copy")
    with ffmpeg_process.running(ffmpeg.merge_outputs(sound, picture), path) as running:
        process = running.process
        assert process.stdout is not None
        with running.waiting():
            try:
                file = soundfile.SoundFile(process.stdout.fileno(), closefd=False)
            except soundfile.LibsndfileError:
                process.stdout.close()  # Or an ffmpeg that is still writing would never end.
                process.wait()
                file = None
        startup_log = running.log()
        if startup_log.default_track != track:
            raise _WrongTrackError(startup_log.default_track)
        if not file:
            raise _failure(startup_log)

        def blocks() -> Iterator[Samples]:
            for done in range(0, delay, size):
                yield np.zeros((min(size, delay - done), file.channels), np.float32)
            while True:
                with running.waiting():
                    if not len(block := read(file, size)):
                        status = process.wait()
                        break
                yield block
            if status < 0:
                raise _failure(Log(""))
            if status or (log := running.log()).is_cut_off:
                audio.damage = "is cut off"
            elif log.is_corrupt:
                audio.damage = audio.damage or "is damaged in places"

        size = _block_size(file)
        delay = round(startup_log.start_s * file.samplerate) if startup_log.start_s > _SYNC_S else 0
        audio = AudioStream(file.samplerate, file.channels, blocks(), track)
        with file:
            yield audio


def _failure(log: Log) -> UnreadableAudioError:
    """Why ffmpeg gave no audio at all."""
    if log.found_no_track:
        return NoAudioTrackError("has no audio track")
    if log.is_cut_off:
        return TruncatedAudioError("is cut off")
    return UnreadableAudioError(f"cannot be decoded: {log.last_warning or 'timed out'}")
