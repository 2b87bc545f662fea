"""When a recording began, and on which recorder, from its file's name and its metadata.

A time is never guessed. One with no stated zone stays naive, a file whose name and metadata
disagree has none, and the file system's dates are not used.
"""

import os
import re
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from pathlib import Path
from typing import BinaryIO, Literal
from zoneinfo import ZoneInfo, available_timezones

from earmark.errors import InputError, did_you_mean
from earmark.workspace import clock

TimeSource = Literal["name", "metadata"]

_OFFSET = re.compile(r"(?:UTC|GMT)?([+-])(\d\d?)(?::?(\d\d))?", re.I)
_DATE_AND_TIME = r"(\d{4})[-_.:/ ]?(\d\d)[-_.:/ ]?(\d\d)[-_T $]?(\d\d)[-_.: ]?(\d\d)[-_.: ]?(\d\d)"
_TIMESTAMP = re.compile(rf"{_DATE_AND_TIME}(?P<fraction>\.\d+)? ?(?P<zone>Z|[+-][\d:]+)?")
# The time must end the name. Anything after it may say which part of that recording this is.
_NAME = re.compile(
    rf"(?P<recorder>.*?)(?<!\d)(?P<time>{_DATE_AND_TIME}"
    r"(Z|(?!-0000)[+-](0\d|1[0-4]):?(00|30|45))?)(_000)?"
)
_SONG_METER_CHANNELS = re.compile(r"(__[01]_|_0\+1)?[-_ .]*$")
_AUDIOMOTH_TRIGGERED_NAME = re.compile(r"(.*_)?\d{6}T\.\w+")
# Seconds since 1970, from 2015 on. With no letter in it, it may as well be a serial number.
_AUDIOMOTH_HEX_NAME = re.compile(r"(?=.*[A-F].*\.)(5[5-9A-F]|6[\dA-F])[\dA-F]{6}\.WAV")
_AUDIOMOTH_COMMENT = re.compile(
    r"Recorded at (?P<time>[\d:.]{8,}) (?P<day>\d\d)/(?P<month>\d\d)/(?P<year>\d{4}) "
    r"(\(UTC(?P<offset>[-+\d:]*)\) )?(by AudioMoth|during deployment) (?P<recorder>\w*)"
)
_HEAD_BYTES = 1 << 14
_MAX_CHUNKS, _MAX_CHUNK_BYTES = 64, 1 << 20
_WAMD_FIELD = struct.Struct("<HI")  # Its id and its length.
_WAMD_SERIAL, _WAMD_TIMESTAMP = 2, 5
_BEXT_DATE_AND_TIME = slice(320, 338)
_AGREEMENT = timedelta(seconds=2)
_LAST_UNSET_YEAR = 2000  # A clock that lost its power starts again in 1970, 1980 or 2000.


class UnknownTimeError(Exception):
    """A file has no start time that can be used. The message is the reason."""


@dataclass(frozen=True)
class Stated:
    """What a file's name says, or what its metadata says."""

    time: datetime | None = None  # Naive if no zone is stated.
    recorder: str | None = None  # A prefix or a serial number.
    problem: str | None = None  # Why seconds into this file are not seconds on the clock.


@dataclass(frozen=True)
class RecorderInfo:
    name: Stated
    metadata: Stated

    @classmethod
    def read(cls, path: Path) -> "RecorderInfo":
        return cls(_from_name(path), _from_metadata(path))

    @property
    def recorder(self) -> str | None:
        return self.name.recorder or self.metadata.recorder

    def start(self, only: TimeSource | None = None) -> datetime:
        """When the recording began. `only` settles a disagreement. Raises `UnknownTimeError`."""
        if problem := self.name.problem or self.metadata.problem:
            raise UnknownTimeError(problem)
        named, stated = self.name.time, self.metadata.time
        if named and stated and _agree(named, stated):
            only = None
        elif named and stated and not only:
            raise UnknownTimeError("name and metadata disagree. Choose one with --time-from")
        times = {None: [stated, named], "name": [named], "metadata": [stated]}[only]
        if not (time := _first_with_zone(times)):
            raise UnknownTimeError(f"none is stated in the {only or 'name or the metadata'}")
        if time.year <= _LAST_UNSET_YEAR or (time.date() - clock.now().date()).days > 1:
            raise UnknownTimeError("the date is in the future, or that of a clock never set")
        return time


def in_zone(time: datetime, zone: tzinfo | None) -> datetime:
    """A time on the clocks of a zone. A naive time is taken to be on them already.

    It stays naive in the hour that daylight saving skips or repeats, where it is no one instant.
    """
    if zone is None:
        return time
    if time.tzinfo:
        return time.astimezone(zone)
    first, second = (time.replace(tzinfo=zone, fold=fold) for fold in (0, 1))
    return first if first.utcoffset() == second.utcoffset() else time


def time_after(start: datetime, seconds: float) -> datetime:
    """The clock time once some seconds have elapsed, even if the clocks change meanwhile."""
    elapsed = timedelta(seconds=seconds)
    if not start.tzinfo:
        return start + elapsed
    return (start.astimezone(UTC) + elapsed).astimezone(start.tzinfo)


def parse_zone(text: str) -> tzinfo:
    """The value of `--timezone`: a name such as Europe/Paris, or an offset such as UTC+2."""
    with suppress(ValueError):
        return _fixed_zone(text)
    names = {name.casefold(): name for name in available_timezones()}
    if text.casefold() in names:
        return ZoneInfo(names[text.casefold()])
    raise InputError(
        f'No time zone "{text}".{did_you_mean(text, names.values())} '
        "Give a name such as Europe/Paris, or an offset such as UTC+2."
    )


def _fixed_zone(text: str) -> tzinfo:
    if text.upper() in ("Z", "UTC"):
        return UTC
    if not (found := _OFFSET.fullmatch(text)) or int(found[2]) > 14 or int(found[3] or 0) > 59:
        raise ValueError(text)
    offset = timedelta(hours=int(found[2]), minutes=int(found[3] or 0))
    return timezone(-offset if found[1] == "-" else offset)


def _parse_timestamp(text: str) -> datetime | None:
    """Year first, then month, day, hour, minute and second, with any of the usual separators."""
    if found := _TIMESTAMP.fullmatch(text.strip("\0 \r")):
        with suppress(ValueError, OverflowError):
            year, month, day, hour, minute, second = map(int, found.groups()[:6])
            zone = _fixed_zone(found["zone"]) if found["zone"] else None
            time = datetime(year, month, day, hour, minute, second, tzinfo=zone)
            return time + timedelta(seconds=float(found["fraction"] or 0))
    return None


def _agree(named: datetime, stated: datetime) -> bool:
    """Whether two times are one. A name with no zone may be in UTC, or in the metadata's zone."""
    if not stated.tzinfo:
        return abs(named.replace(tzinfo=None) - stated) <= _AGREEMENT
    zones = [named.tzinfo] if named.tzinfo else [stated.tzinfo, UTC]
    return any(abs(named.replace(tzinfo=zone) - stated) <= _AGREEMENT for zone in zones)


def _first_with_zone(times: Iterable[datetime | None]) -> datetime | None:
    """The first time that has a zone, or else the first."""
    return min(filter(None, times), key=lambda time: not time.tzinfo, default=None)


def _from_name(path: Path) -> Stated:
    if _AUDIOMOTH_TRIGGERED_NAME.fullmatch(path.name):
        problem = "a T.WAV leaves out its silences. Expand it in AudioMoth's Configuration App"
        return Stated(problem=problem)
    if _AUDIOMOTH_HEX_NAME.fullmatch(path.name):
        return Stated(datetime.fromtimestamp(int(path.stem, 16), UTC))
    found = _NAME.fullmatch(path.stem)
    if not found or re.search(_DATE_AND_TIME, found["recorder"]):  # Two times: which is the start?
        return Stated()
    time = _parse_timestamp(found["time"])
    return Stated(time, (time and _SONG_METER_CHANNELS.sub("", found["recorder"])) or None)


def _from_metadata(path: Path) -> Stated:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
        chunks = dict(_wav_chunks(file)) if head[8:12] == b"WAVE" else {}
    # The comment is looked for in any container, since converting to FLAC keeps it.
    comment = _audiomoth(head + chunks.get(b"LIST", b""))
    broadcast_wave = chunks.get(b"bext", b"")[_BEXT_DATE_AND_TIME].decode("latin-1")
    found = [
        _guano(chunks.get(b"guan", b"")),
        comment,
        _wamd(chunks.get(b"wamd", b"")),
        Stated(_parse_timestamp(broadcast_wave)),
    ]
    recorder = next((each.recorder for each in found if each.recorder), None)
    return Stated(_first_with_zone(each.time for each in found), recorder, found[0].problem)


def _wav_chunks(file: BinaryIO) -> Iterator[tuple[bytes, bytes]]:
    """The chunks of metadata, before the audio or after it."""
    file.seek(12)
    long_data_size = 0
    for _ in range(_MAX_CHUNKS):
        if len(header := file.read(8)) < 8:
            return
        name, size, start = header[:4], int.from_bytes(header[4:], "little"), file.tell()
        if name == b"ds64":  # RF64 keeps the size of its audio there.
            long_data_size = int.from_bytes(file.read(16)[8:], "little")
        elif name == b"data":
            size = min(long_data_size or size, os.fstat(file.fileno()).st_size)
        elif name in (b"guan", b"wamd", b"bext", b"LIST"):
            yield name, file.read(min(size, _MAX_CHUNK_BYTES))
        file.seek(start + size)
        if size % 2 and file.read(1) not in b"\0":  # Not every recorder pads to an even size.
            file.seek(start + size)


def _audiomoth(header: bytes) -> Stated:
    if not (found := _AUDIOMOTH_COMMENT.search(header.decode("latin-1"))):
        return Stated()
    text = "{year}-{month}-{day} {time}".format_map(found) + (found["offset"] or "Z")
    return Stated(_parse_timestamp(text), found["recorder"])


def _guano(chunk: bytes) -> Stated:
    lines = (line.partition(":") for line in chunk.decode("utf-8", "replace").split("\n"))
    fields = {name.strip(): value.strip("\0 \t\r") for name, _, value in lines}
    is_slowed = not re.fullmatch(r"(1(\.0*)?)?", fields.get("TE", ""))
    problem = "the audio is time-expanded" if is_slowed else None
    return Stated(_parse_timestamp(fields.get("Timestamp", "")), fields.get("Serial"), problem)


def _wamd(chunk: bytes) -> Stated:
    """Wildlife Acoustics' own metadata, which Song Meters wrote before GUANO."""
    fields, at = {}, 0
    while at + _WAMD_FIELD.size <= len(chunk):
        field_id, length = _WAMD_FIELD.unpack_from(chunk, at)
        at += _WAMD_FIELD.size + length
        fields[field_id] = chunk[at - length : at].decode("utf-8", "replace").strip("\0")
    return Stated(_parse_timestamp(fields.get(_WAMD_TIMESTAMP, "")), fields.get(_WAMD_SERIAL))
