"""A microphone, a stream's URL or standard input, decoded by ffmpeg as it arrives."""

import os
import re
import select
import struct
import subprocess
import sys
import threading
import time
from collections.abc import Generator, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import IO, Literal

import ffmpeg
import numpy as np

from earmark.audio.decode import Samples, finite, to_mono
from earmark.audio.ffmpeg_process import ffmpeg_command
from earmark.errors import InputError
from earmark.redaction import redact

STALL_S = 20  # A source that gives no audio for this long has dropped.
_POLL_S = 0.1
_BURST_S, _BURST_ARRIVES_S = 20, 0.5
_READ_BYTES = 1 << 16
_SCHEMES = "rtsp", "rtsps", "http", "https", "rtmp", "rtmps"
# Without "file", so that a playlist cannot name one.
_NETWORK_PROTOCOLS = "http,https,httpproxy,rtmp,rtmps,rtp,tcp,tls,udp,crypto"
# By default ffmpeg holds back the first 5 s or more while it inspects them.
_START_SOON = {"analyzeduration": "1M", "max_probe_packets": 1}
_AU_HEADER = struct.Struct(">4xI8xII")  # The offset of the samples, their rate and their channels.
_PLACEHOLDER_SIZE = re.compile(rb"RIFF..[\x00\xff][\x7f\x80\xff]WAVE", re.S)
_INDEX_AT_THE_END = re.compile(rb"....ftyp(?!.*moov)", re.S)
_ERROR = re.compile(r"(?:\[[^]]*\] )*\[(?:error|fatal)\] (.*)")
_DURATION = re.compile(r"\[info\] +Duration: (\d+):(\d\d):([\d.]+)")
# After each of these, ffmpeg's last error would be a vague one.
_CAUSES = {
    "matches no streams": "it has no audio track",
    "Failed to resolve hostname": "its host's name is unknown",
    "Stream ends prematurely": "the connection was closed",
    "cannot open audio device": "the device is missing or busy. `arecord -l` lists them",
}


class SourceLostError(Exception):
    """The source failed or stopped. The message is the reason, and holds no secret."""


@dataclass(frozen=True)
class LiveSource:
    kind: Literal["microphone", "stream", "stdin"]
    name: str  # Safe to print and to store.
    address: str = field(repr=False)  # It may hold a password.
    options: Mapping[str, object]

    @classmethod
    def parse(cls, text: str) -> "LiveSource":
        """From `mic`, `mic:DEVICE`, a URL, or `-`."""
        scheme, _, rest = text.partition(":")
        if text == "-":
            if sys.stdin is None or sys.stdin.isatty():
                raise InputError("- reads audio from a pipe, and there is none. Try `mic`.")
            return cls("stdin", "standard input", "pipe:0", {"protocol_whitelist": "pipe,cache"})
        if scheme == "mic":
            driver, prefix = ("avfoundation", ":") if sys.platform == "darwin" else ("alsa", "")
            return cls("microphone", text, prefix + (rest or "default"), {"f": driver})
        if scheme.lower() in _SCHEMES and rest.startswith("//"):
            url = f"{scheme.lower()}:{rest}"
            return cls("stream", _without_secrets(url), url, _stream_options(url))
        if os.path.exists(text):  # noqa: PTH110 (Path's raises for a name that is too long.)
            raise InputError(f"{text} is not live. Use `earmark detect`, or `-` with `< {text}`.")
        raise InputError(  # It is not repeated, since it may be a mistyped URL with a password.
            "The source should be mic, mic:DEVICE, - for standard input, or a URL that starts "
            "with rtsp://, rtmp://, http:// or https://."
        )


def _without_secrets(url: str) -> str:
    scheme, _, rest = url.partition("://")
    # An unescaped "/", "?", "#" or space in a password makes the rest of it look like a path.
    return f"{scheme}://[hidden]" if re.search(r"[/?#].*@|\s", rest) else redact(url)


def _stream_options(url: str) -> dict[str, object]:
    options: dict[str, object] = {"protocol_whitelist": _NETWORK_PROTOCOLS}
    if url.startswith("rtsp"):
        options |= {"rtsp_flags": "prefer_tcp", "allowed_media_types": "audio"}
    elif url.partition("?")[0].endswith(".m3u8"):
        options["live_start_index"] = -1  # The newest segment. Older ones may have been scored.
    return options


class Connection:
    """One run of ffmpeg on a source. `channel` counts from 1."""

    def __init__(self, source: LiveSource, channel: int | None, stop: threading.Event) -> None:
        self._source, self._channel, self._stop = source, channel, stop
        self._unparsed_log, self._error = b"", ""
        self._stated_s: float | None = None  # A file on a server states its duration.

    def blocks(self) -> Generator[tuple[int, Samples]]:
        """Yield the rate and mono samples. Raises `SourceLostError` unless the source has ended."""
        is_stdin, received_s = self._source.kind == "stdin", 0.0
        head = self._stdin_head() if is_stdin else b""
        with subprocess.Popen(
            self._command(head),
            stdin=subprocess.PIPE if is_stdin else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,  # Never a file: it repeats the URL.
            bufsize=0,
            process_group=0,
        ) as process:
            if process.stdin:
                pipe, process.stdin = process.stdin, None
                threading.Thread(target=_copy_stdin, args=(head, pipe), daemon=True).start()
            try:
                for rate, block in self._samples(self._output(process)):
                    received_s += len(block) / rate
                    yield rate, block
                if self._stop.is_set():
                    return
                has_failed = process.wait() != 0
            finally:
                process.kill()
        is_whole = is_stdin or (self._stated_s is not None and received_s > self._stated_s - 1)
        if has_failed or not (received_s and is_whole):
            raise SourceLostError(self._error or ("it ended" if received_s else "it has no audio"))

    def _stdin_head(self) -> bytes:
        head = b""
        while len(head) < 64 and not self._stop.is_set():
            if select.select([sys.stdin], [], [], _POLL_S)[0]:
                if not (more := os.read(sys.stdin.fileno(), 64 - len(head))):
                    break
                head += more
        return head

    def _command(self, head: bytes) -> list[str]:
        address, options = self._source.address, {**_START_SOON, **self._source.options}
        if _PLACEHOLDER_SIZE.match(head):  # As from arecord or sox. ffmpeg would stop at 2 GB.
            options["ignore_length"] = 1
        elif _INDEX_AT_THE_END.match(head):  # Such an MP4 can be read only once it is whole.
            address, options["read_ahead_limit"] = f"cache:{address}", -1
        sound = ffmpeg.input(address, **options)["a:0"]
        return ffmpeg_command(
            sound.output("pipe:", format="au", acodec="pcm_f32be", flush_packets=1)
        )

    def _output(self, process: "subprocess.Popen[bytes]") -> Iterator[bytes]:
        """Its standard output as it comes, and nothing at each pause. Its log is read meanwhile."""
        assert process.stdout
        assert process.stderr
        pipes, latest = [process.stdout, process.stderr], time.monotonic()
        while pipes and not self._stop.is_set():
            if not (ready := select.select(pipes, [], [], _POLL_S)[0]):
                yield b""
            for pipe in ready:
                if not (data := pipe.read(_READ_BYTES)):
                    pipes.remove(pipe)
                elif pipe is process.stderr:
                    self._parse_log(data)
                else:
                    yield data
                    latest = time.monotonic()
            is_stalled = process.stdout not in ready and time.monotonic() - latest > STALL_S
            if is_stalled and self._source.kind != "stdin":
                raise SourceLostError(f"it sent no audio for {STALL_S:g} s")

    def _samples(self, output: Iterator[bytes]) -> Iterator[tuple[int, Samples]]:
        """Parse AU. libsndfile would wait for a whole block, and could not be interrupted."""
        unread = bytearray()
        for data in output:
            unread += data
            if len(unread) >= _AU_HEADER.size and len(unread) >= _AU_HEADER.unpack_from(unread)[0]:
                break
        else:
            return
        offset, rate, channels = _AU_HEADER.unpack_from(unread)
        del unread[:offset]
        if self._channel and self._channel > channels:
            name = self._source.name
            raise InputError(f"{name} has no channel {self._channel}, only {channels}.")
        if self._source.kind == "stream":
            # A server may start with its buffer. As one block, that is dated by its end.
            until = time.monotonic() + _BURST_ARRIVES_S
            for data in output:
                unread += data
                if time.monotonic() > until or len(unread) > 4 * channels * rate * _BURST_S:
                    break
        for data in chain([b""], output):
            unread += data
            if size := len(unread) - len(unread) % (4 * channels):
                block = np.frombuffer(unread[:size], ">f4").astype(np.float32).reshape(-1, channels)
                del unread[:size]
                yield rate, to_mono(finite(block), self._channel and self._channel - 1)

    def _parse_log(self, data: bytes) -> None:
        *lines, self._unparsed_log = (self._unparsed_log + data).split(b"\n")
        for line in (each.decode(errors="replace").strip() for each in lines):
            if found := _DURATION.match(line):
                self._stated_s = 3600 * int(found[1]) + 60 * int(found[2]) + float(found[3])
            elif cause := next((text for sign, text in _CAUSES.items() if sign in line), None):
                self._error = cause
            elif (found := _ERROR.match(line)) and self._error not in _CAUSES.values():
                reason = found[1].replace(self._source.address, "").rpartition(": ")[2]
                self._error = redact(reason).rstrip(".")


def _copy_stdin(head: bytes, pipe: IO[bytes]) -> None:
    data, stdin = head, sys.stdin.fileno()
    with suppress(OSError), pipe:  # ffmpeg has ended.
        while data:
            data = data[pipe.write(data) :] or os.read(stdin, _READ_BYTES)
