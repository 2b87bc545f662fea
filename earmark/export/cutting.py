"""Spans of a recording as FLAC files, with the samples that earmark's own models hear."""

from collections.abc import Iterator, Mapping
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile

from earmark.audio.decode import SAMPLE_RATE, Samples, UnreadableAudio
from earmark.audio.resample import (
    Excerpt,
    Recording,
    Resampled,
    as_16_bit,
    needs_resampling,
    resample,
)

_BLOCK_SAMPLES = 1 << 18


def cut(recording: Recording, spans: Mapping[Path, tuple[float, float]]) -> None:
    """The recording is decoded once, however many spans it has. Raises `UnreadableAudio`."""
    starts, ends = zip(*spans.values(), strict=True)
    excerpt = Excerpt.around(recording, min(starts), max(ends))
    with TemporaryDirectory(prefix="earmark-") as folder:
        if needs_resampling(excerpt, Path(folder)):
            resample(excerpt, Path(folder))
        audio = Resampled(excerpt, Path(folder))
        with audio.file:
            for file, (start_s, end_s) in spans.items():
                start, stop = round(start_s * SAMPLE_RATE), round(end_s * SAMPLE_RATE)
                file.parent.mkdir(exist_ok=True)
                file.write_bytes(_encoded(audio, start, max(stop, start + 1)))


def _encoded(audio: Resampled, start: int, stop: int) -> memoryview:
    """In memory, because libsndfile can write to a full disk and report nothing.

    A span that goes beyond full scale is turned down until it fits.
    """

    def blocks() -> Iterator[Samples]:
        for first in range(start, stop, _BLOCK_SAMPLES):
            yield audio.read(first, min(first + _BLOCK_SAMPLES, stop))

    encoded = BytesIO()
    try:
        peak = max(np.abs(block).max() for block in blocks()) if audio.headroom > 1 else 1
        with soundfile.SoundFile(encoded, "w", SAMPLE_RATE, 1, "PCM_16", format="FLAC") as flac:
            for block in blocks():
                flac.write(as_16_bit(block / max(peak, 1)))
    except soundfile.LibsndfileError as error:
        raise UnreadableAudio(f"cannot be decoded: {error.error_string}") from error
    return encoded.getbuffer()
