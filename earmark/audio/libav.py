"""Decode Opus in WebM and AAC in M4A in this process, with PyAV. They are what a crawl downloads.

Starting ffmpeg takes ten times as long as decoding 10 s of AAC. This reads only files with one
mono or stereo stream and no fault. At the first warning it gives up, and ffmpeg judges the damage.
"""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import av
import av.filter
import av.logging
import numpy as np
from numpy.typing import NDArray

_CODECS = {"matroska": "opus", "mp4": "aac"}
_LOWEST_RATE = 22_050  # Below it, the padding that is dropped may pass `CODEC_PADDING_S`.
_MAX_DRIFT_S = 0.02  # Well below the gaps that ffmpeg fills with silence.
# ffmpeg's expression for each frame, at time t. Its variable 0 sums the seconds decoded so far.
_WARN_OF_GAPS = (
    f"ifnot(lte(abs(t - start_t - ld(0)), {_MAX_DRIFT_S}), print(t, {av.logging.WARNING}));"
    "st(0, ld(0) + samples_n / sample_rate); 1"
)


class NeedsFfmpegError(Exception):
    """The file is of another kind, or has a fault. The blocks that came before are right."""


def decode(path: Path, container: str, size: int) -> Generator[tuple[int, NDArray[np.float32]]]:
    """The rate, with each block of up to `size` (samples, channels). There is at least one."""
    with _failing_on_warnings():
        graph = _graph(f"file:{path.absolute()}", container, size)
    for n_blocks in count():
        with _failing_on_warnings():
            try:
                frame = graph.pull()
            except av.EOFError:
                if not n_blocks:
                    raise
                return
        assert isinstance(frame, av.AudioFrame)
        yield frame.sample_rate, np.asarray(frame.to_ndarray(), np.float32).T


def _graph(url: str, container: str, size: int) -> av.filter.Graph:
    """A filter graph decodes a whole block without the GIL. Single packets would not scale."""
    with av.open(url, format=container) as file:
        if len(file.streams) != 1 or not file.streams.audio:
            raise NeedsFfmpegError
        codec = file.streams.audio[0].codec_context
        if not codec or codec.name != _CODECS[container]:
            raise NeedsFfmpegError
        if codec.channels > 2 or codec.sample_rate < _LOWEST_RATE:
            raise NeedsFfmpegError
    graph = av.filter.Graph()
    graph.threads = 1
    graph.link_nodes(
        graph.add("amovie", filename=url, format_name=container, dec_threads="1"),
        graph.add("aselect", expr=_WARN_OF_GAPS),
        graph.add("aformat", sample_fmts="fltp"),
        graph.add("asetnsamples", nb_out_samples=str(size), pad="0"),
        graph.add("abuffersink"),
    ).configure()
    return graph


@contextmanager
def _failing_on_warnings() -> Iterator[None]:
    """As with ffmpeg, the log is the only sign of most damage."""
    av.logging.set_level(av.logging.WARNING)
    av.logging.set_skip_repeated(False)
    with av.logging.Capture() as warnings:
        try:
            yield
        except (av.FFmpegError, UnicodeError) as error:
            raise NeedsFfmpegError from error
    if warnings:
        raise NeedsFfmpegError(warnings[0])
