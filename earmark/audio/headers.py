"""Check a container's header against its contents, to choose its decoder.

libsndfile opens a file in a few milliseconds, and starting ffmpeg costs over a hundred. But
libsndfile believes the header, and stops without an error wherever that says the audio ends.
"""

import mmap
import re
import struct
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache, wraps
from itertools import pairwise, starmap
from pathlib import Path
from typing import Literal, TypeVar

T = TypeVar("T")

_REMEMBERED_FILES = 1 << 15
_PLACEHOLDER_BYTES = 0x7FFF_0000  # A program that writes to a pipe states this size, or more.
_SLACK_BYTES = 256  # Many programs miscount a header by a few bytes.
_CHUNK_ID = re.compile(rb"[ -~]{4}")
_NO_MORE_AUDIO = re.compile(rb"\0?(ID3[\2-\4]|APETAGEX)|\0*\Z")  # A tag, or only padding.
_BARE_STREAM = re.compile(rb"ID3|\xff[\xe0-\xff]|\x0b\x77")
_FLAC_START = re.compile(rb"fLaC[\0\x80]\0\0\x22")
_AIFC_SAMPLES = {b"NONE": "s{}be", b"twos": "s{}be", b"sowt": "s{}le", b"fl32": "f32be"}
_OGG_PAGE = struct.Struct("<5xB12xIIB")  # Its flags, number, checksum and count of segments.
_OGG_FIRST_PAGE = 2
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


@dataclass(frozen=True)
class Header:
    libsndfile_reads_all: bool = False
    is_cut_off: bool = False
    """Whether the file stops before the header says it should."""
    ffmpeg_options: dict[str, object] = field(default_factory=dict)
    """What ffmpeg must be told to read past a header that understates the length."""
    has_timestamps: bool = True
    """Bare AAC and MP3 have none. Those that ffmpeg makes up go wrong where the rate changes."""
    links: tuple[range, ...] = ()
    """The bytes of each link of a chained Ogg or FLAC, which is several files joined end to end."""
    container: Literal["matroska", "mp4"] | None = None
    """Set for those that PyAV may be able to read."""


def once_per_file(read: Callable[[Path], T]) -> Callable[[Path], T]:
    """Keep a function's result for as long as the file is unchanged."""
    cached = lru_cache(_REMEMBERED_FILES)(lambda path, *_stamp: read(path))

    @wraps(read)
    def read_if_changed(path: Path) -> T:
        try:
            stat = path.stat()
        except OSError:
            return read(path)
        return cached(path, stat.st_ino, stat.st_size, stat.st_ctime_ns)

    return read_if_changed


@once_per_file
def inspect(path: Path) -> Header:
    if not (path.is_file() and path.stat().st_size):
        return Header()
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        match data[:4], data[8:12]:
            case b"RIFF" | b"RF64", b"WAVE":
                return _wav(data)
            case b"FORM", b"AIFF" | b"AIFC":
                return _aiff(data)
            case b"OggS", _:
                return _ogg(data)
            case b"fLaC", _:
                return _flac(data)
            case b"\x1a\x45\xdf\xa3", _:
                return Header(container="matroska")
            case _ if data[4:8] == b"ftyp":
                return Header(container="mp4")
        return Header(has_timestamps=not _BARE_STREAM.match(data[:4]))


def _flac(data: mmap.mmap) -> Header:
    starts = [found.start() for found in _FLAC_START.finditer(data)]
    is_of_known_length = int.from_bytes(data[21:26]) % 2**36 > 0  # 36 bits count its samples.
    return Header(is_of_known_length and len(starts) == 1, links=_links(starts, len(data)))


def _links(starts: list[int], end: int) -> tuple[range, ...]:
    return tuple(starmap(range, pairwise([*starts, end]))) if len(starts) > 1 else ()


def _wav(data: mmap.mmap) -> Header:
    chunks = dict(_chunks(data, 12, "<"))
    if b"data" not in chunks:
        return Header()
    start, size = chunks[b"data"]
    if b"ds64" in chunks:  # RF64 keeps its sizes there.
        size = int.from_bytes(data[chunks[b"ds64"][0] + 8 : chunks[b"ds64"][0] + 16], "little")
    elif size >= _PLACEHOLDER_BYTES and start + size > len(data):
        return Header(ffmpeg_options={"ignore_length": 1})
    if _has_more_audio(data, start, size, "<"):
        return Header(ffmpeg_options={"ignore_length": 1})
    return Header(libsndfile_reads_all=True, is_cut_off=start + size > len(data) + _SLACK_BYTES)


def _aiff(data: mmap.mmap) -> Header:
    chunks = dict(_chunks(data, 12, ">"))
    if b"SSND" not in chunks:
        return Header()
    start, size = chunks[b"SSND"]
    if not _has_more_audio(data, start, size, ">"):
        return Header(libsndfile_reads_all=True, is_cut_off=start + size > len(data) + _SLACK_BYTES)
    at, _ = chunks.get(b"COMM", (0, 0))
    kind = data[at + 18 : at + 22].replace(b"FL", b"fl") if data[8:12] == b"AIFC" else b"NONE"
    if not at or kind not in _AIFC_SAMPLES:
        return Header(libsndfile_reads_all=True)
    # ffmpeg cannot be told to ignore an AIFF's length, so it is given the bare samples.
    channels, _, bits, exponent, mantissa = struct.unpack(">HIHHQ", data[at : at + 18])
    samples = {
        "format": _AIFC_SAMPLES[kind].format(bits),
        "ac": channels,
        "ar": mantissa >> max(0, 16_446 - exponent),
    }
    return Header(ffmpeg_options={**samples, "skip_initial_bytes": start + 8})


def _chunks(data: mmap.mmap, at: int, order: str) -> Iterator[tuple[bytes, tuple[int, int]]]:
    """The name, start and size of each chunk from byte `at` on."""
    while at + 8 <= len(data) and _CHUNK_ID.fullmatch(name := data[at : at + 4]):
        [size] = struct.unpack_from(f"{order}I", data, at + 4)
        yield name, (at + 8, size)
        if name in (b"data", b"SSND"):  # Its size may be wrong, so nothing after it can be found.
            return
        at += 8 + size + size % 2


def _has_more_audio(data: mmap.mmap, start: int, size: int, order: str) -> bool:
    """Whether what follows the stated audio is more audio, and not a chunk, a tag or padding."""
    end = start + size
    if len(data) - end <= _SLACK_BYTES or _NO_MORE_AUDIO.match(data, end):
        return False
    # Not every program pads a chunk to an even size.
    after = (chunk for at in (end, end + size % 2) for _, chunk in _chunks(data, at, order))
    return not any(sum(chunk) <= len(data) + _SLACK_BYTES for chunk in after)


def _ogg(data: mmap.mmap) -> Header:
    """libsndfile stops after a chain's first link, and closes the gap that a bad page leaves."""
    libsndfile_reads_all, is_cut_off, was_first = b"\1vorbis" in data[:64], False, False
    at, pages, starts = 0, 0, []
    while 0 <= (start := data.find(b"OggS\0", at)) <= len(data) - _OGG_PAGE.size:
        flags, number, checksum, segments = _OGG_PAGE.unpack_from(data, start)
        body = start + _OGG_PAGE.size + segments
        at = body + sum(data[body - segments : body])
        if is_cut_off := at > len(data):
            break
        if (is_first := bool(flags & _OGG_FIRST_PAGE)) and not was_first:  # A video has two.
            starts.append(start)
        if _ogg_checksum(data[start:at]) != checksum:
            libsndfile_reads_all, at = False, start + 1
        libsndfile_reads_all, was_first, pages = (
            libsndfile_reads_all and number == pages,
            is_first,
            pages + 1,
        )
    return Header(libsndfile_reads_all, is_cut_off, links=_links(starts, len(data)))


def _ogg_checksum(page: bytes) -> int:
    """Ogg's CRC-32 is zlib's with the bits reversed, over the page with a zero checksum."""
    blank = (page[:22] + bytes(4) + page[26:]).translate(_REVERSED_BITS)
    crc = zlib.crc32(blank, 0xFFFF_FFFF) ^ 0xFFFF_FFFF
    return int.from_bytes(crc.to_bytes(4, "little").translate(_REVERSED_BITS))
