"""Run ffmpeg with a time limit, and read from its log what its exit status does not tell."""

import os
import re
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import ffmpeg

from earmark.errors import EarmarkError

TIMEOUT_S = 900
_SLOWEST_BYTES_PER_S = 100_000  # A large file gets this much longer.

# In MPEG streams, ffmpeg would miss audio that starts after 5 s, and close a gap of over 10 s.
_MPEG_OPTIONS = {"analyzeduration": "120M", "probesize": "200M", "dts_delta_threshold": 120}

# ffmpeg exits 0 on a damaged file, so its log is the only sign.
_WARNING = r"(?m)^(?:\[[^]\n]*\] )*\[(?:warning|error|fatal)\] "
_CUT_OFF = re.compile(rf"{_WARNING}.*(ended prematurely|partial file|growing file|during demuxing)")
_CORRUPT = re.compile(
    rf"{_WARNING}.*(while decoding|Decoding error|to decoder|CRC mismatch|invalid as first byte)"
)


def require_ffmpeg() -> None:
    """A missing ffmpeg is the machine's fault, and must not be blamed on a recording."""
    if shutil.which("ffmpeg") is None:
        raise EarmarkError(
            "ffmpeg is not installed. Run `sudo apt-get install ffmpeg` or `brew install ffmpeg`."
        )


def ffmpeg_input(path: Path, **options: object) -> ffmpeg.Stream:
    protocols = ["subfile", "file"] if "start" in options else ["file"]
    # A download could be a playlist in disguise, so ffmpeg may not follow it to the network.
    options |= {"protocol_whitelist": ",".join(protocols), **_MPEG_OPTIONS}
    # As bytes, because ffmpeg-python refuses a name that is not UTF-8.
    return ffmpeg.input(os.fsencode(":".join([*protocols, str(path.absolute())])), **options)


def ffmpeg_command(outputs: ffmpeg.Stream) -> list[str]:
    require_ffmpeg()
    quiet = ("-nostdin", "-nostats", "-hide_banner", "-loglevel", "level+info")
    command: list[str] = outputs.global_args(*quiet).compile()
    return command


@dataclass(frozen=True)
class Log:
    """What ffmpeg has logged so far."""

    text: str

    @classmethod
    def read(cls, file: IO[bytes]) -> "Log":
        """Without seeking: ffmpeg shares the file offset, and would overwrite its earlier lines."""
        content = os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0)
        return cls(content.decode(errors="replace"))

    @property
    def start_s(self) -> float:
        """The time of the frame that an `ametadata` filter printed."""
        found = re.search(r"(?m)^\[Parsed_ametadata.* pts_time:([\d.]+)$", self.text)
        return float(found[1]) if found else 0.0

    @property
    def default_track(self) -> int:
        """The first audio track that is marked as default, else the first."""
        inputs = self.text.partition("\n[info] Stream mapping:")[0]
        tracks = dict(re.findall(r"(?m)^\[info\] +Stream #0:(\d+)\S*: Audio:(.*)", inputs))
        in_order = (tracks[index] for index in sorted(tracks, key=int))
        return next((n for n, track in enumerate(in_order) if "(default)" in track), 0)

    @property
    def found_no_track(self) -> bool:
        return bool(re.search(rf"{_WARNING}.*matches no streams", self.text))

    @property
    def is_cut_off(self) -> bool:
        return bool(_CUT_OFF.search(self.text))

    @property
    def is_corrupt(self) -> bool:
        return bool(_CORRUPT.search(self.text))

    @property
    def last_warning(self) -> str | None:
        warnings: list[str] = re.findall(rf"{_WARNING}(.*)", self.text)
        return warnings[-1].rpartition(": ")[2] if warnings else None


@dataclass
class FfmpegProcess:
    """A running ffmpeg, with a watchdog."""

    process: subprocess.Popen[bytes]
    _log: IO[bytes]
    _left_s: float

    def log(self) -> Log:
        return Log.read(self._log)

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """Kills it once these blocks take too long in all. Work on its output does not count."""
        timer, started = threading.Timer(self._left_s, self.process.kill), time.monotonic()
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            self._left_s -= time.monotonic() - started


@contextmanager
def running(outputs: ffmpeg.Stream, source: Path) -> Iterator[FfmpegProcess]:
    """Start ffmpeg with its output in a pipe. Its time limit grows with the size of `source`."""
    command, size = ffmpeg_command(outputs), source.stat().st_size if source.exists() else 0
    with (
        tempfile.TemporaryFile() as log,
        # In its own process group, or Ctrl-C would get a good file recorded as undecodable.
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, process_group=0) as process,
    ):
        try:
            yield FfmpegProcess(process, log, TIMEOUT_S + size / _SLOWEST_BYTES_PER_S)
        finally:
            process.kill()
