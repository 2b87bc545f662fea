"""The site's three CSV files: two to import, and the truth to measure against."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from earmark.sandbox.video import Clip, Kind
from earmark.sandbox.world import World

_NO_EVENTS: Sequence[tuple[object, ...]] = [("", "", "")]


@dataclass(frozen=True)
class Lists:
    listed: Path
    clean: Path
    events: Path


def tables(world: World, site_url: str) -> dict[str, str]:
    """The text of each list, by file name."""
    events = (
        (site_url + video.path, *times)
        for video in world.videos.values()
        if video.kind not in (Kind.CLEAN, Kind.PLAYLIST)
        # A row with no label says that the video is known to hold none of the sounds.
        for times in [(e.start_s, e.end_s, e.label) for e in video.events] or _NO_EVENTS
    )
    return {
        "listed.csv": _clips(world.listed, site_url),
        "clean.csv": _clips(world.clean, site_url),
        "events.csv": _csv(("source", "start", "end", "label"), events),
    }


def write_lists(world: World, site_url: str, folder: Path) -> Lists:
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in tables(world, site_url).items():
        (folder / name).write_text(text, encoding="utf-8")
    return Lists(folder / "listed.csv", folder / "clean.csv", folder / "events.csv")


def _clips(clips: list[Clip], site_url: str) -> str:
    header = ("source", "labels", "id", "start", "end", "duration", "split", "group")
    rows = (
        (
            site_url + clip.video.path,
            clip.label,
            clip.video.id,
            clip.start_s,
            clip.end_s,
            clip.video.duration_s,
            clip.split,
            clip.group,
        )
        for clip in clips
    )
    return _csv(header, rows)


def _csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *rows])
    return text.getvalue()
