"""Render a video's soundscape and encode it as a media file, deterministically."""

import io
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from functools import lru_cache
from pathlib import Path

import ffmpeg
import numpy as np
import soundfile

from earmark.audio.decode import SAMPLE_RATE, Samples
from earmark.sandbox import synth
from earmark.sandbox.library import Synthesised, cached_samples, faded
from earmark.sandbox.video import Codec, Kind, Video

_BLOCK_SAMPLES = 30 * SAMPLE_RATE
_FFMPEG_TIMEOUT_S = 120


class Track(StrEnum):
    """A video's audio tracks: original, dynamic-range compressed, and dubbed with no events."""

    ORIGINAL = auto()
    DRC = auto()
    DUBBED = auto()


@dataclass(frozen=True)
class Container:
    ext: str
    mime_type: str
    ffmpeg_options: dict[str, str | int]


_CONTAINERS = {
    Codec.OPUS: Container(
        "webm",
        "audio/webm",
        {"c:a": "libopus", "b:a": "64k", "compression_level": 0, "application": "lowdelay"},
    ),
    Codec.AAC: Container(
        "m4a",
        "audio/mp4",
        {"c:a": "aac", "b:a": "96k", "aac_coder": "fast", "movflags": "+faststart"},
    ),
    Codec.FLAC: Container("flac", "audio/flac", {}),
}
_PICTURE_ONLY = Container("mp4", "video/mp4", {"c:v": "mpeg4", "movflags": "+faststart"})


def container_of(video: Video) -> Container:
    return _PICTURE_ONLY if video.kind is Kind.NO_AUDIO else _CONTAINERS[video.codec]


def mix(video: Video) -> Iterator[Samples]:
    """The video's sound, as blocks of mono samples at 44.1 kHz."""
    scene = video.scene
    background = faded(cached_samples(scene.background)) * _amplitude(scene.background_db)
    phase = round(scene.background_phase * len(background))
    gain = 0 if video.kind is Kind.MUTED else _amplitude(video.gain_db)
    end = _sample(scene.duration_s)
    for start in range(_sample(video.trim_s), end, _BLOCK_SAMPLES):
        stop = min(start + _BLOCK_SAMPLES, end)
        block = np.resize(np.roll(background, -(start + phase)), stop - start)
        for placed in scene.sounds:
            onset, offset = _sample(placed.start_s), _sample(placed.end_s)
            if onset < stop and offset > start:
                sound = faded(cached_samples(placed.sound)[: offset - onset])
                overlap = sound[max(0, start - onset) : stop - onset]
                block[max(0, onset - start) :][: len(overlap)] += overlap * _amplitude(
                    placed.level_db
                )
        yield np.tanh(block * gain)  # Soft clipping, for the rare peak above full scale.


@lru_cache(maxsize=16)
def encode(video: Video, track: Track = Track.ORIGINAL) -> bytes:
    if video.codec is not Codec.FLAC:
        return _encode_with_ffmpeg(video, track)
    # Clean clips are many and short, and starting ffmpeg would take longer than making one.
    file = io.BytesIO()
    soundfile.write(
        file, np.concatenate([*_track_samples(video, track)]), SAMPLE_RATE, format="FLAC"
    )
    return file.getvalue()


def _encode_with_ffmpeg(video: Video, track: Track) -> bytes:
    container = container_of(video)
    with tempfile.TemporaryDirectory(prefix="earmark-sandbox-") as folder:
        raw, encoded = Path(folder, "mix.raw"), Path(folder, f"video.{container.ext}")
        if video.kind is Kind.NO_AUDIO:
            source = ffmpeg.input("color=size=32x32:rate=1", format="lavfi", t=video.duration_s)
        else:
            with raw.open("wb") as file:
                file.writelines(
                    block.astype("<f4").tobytes() for block in _track_samples(video, track)
                )
            source = ffmpeg.input(str(raw), format="f32le", ar=SAMPLE_RATE, ac=1)
        command = (
            source.output(
                str(encoded), fflags="+bitexact", flags="+bitexact", **container.ffmpeg_options
            )
            .global_args("-nostdin", "-loglevel", "error")
            .compile()
        )
        subprocess.run(command, check=True, capture_output=True, timeout=_FFMPEG_TIMEOUT_S)
        return encoded.read_bytes()


def _track_samples(video: Video, track: Track) -> Iterator[Samples]:
    if track is Track.DUBBED:
        speech = Synthesised(synth.babble, seed=0, duration_s=8)
        scene = replace(video.scene, sounds=(), background=speech, background_db=-26)
        return mix(replace(video, scene=scene))
    if track is Track.DRC:
        return (np.tanh(block * 8, dtype=np.float32) for block in mix(video))
    return mix(video)


def _amplitude(db: float) -> float:
    return float(10 ** (db / 20))


def _sample(seconds: float) -> int:
    return round(seconds * SAMPLE_RATE)
