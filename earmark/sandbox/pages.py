"""What the sandbox serves besides media: JSON for yt-dlp, CSV lists, and a front page."""

import csv
import io
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader

from earmark.sandbox.media import Track, container_of
from earmark.sandbox.video import Codec, Kind, ListedClip, State, Video
from earmark.sandbox.world import World

Json = dict[str, Any]

# YouTube's own wording, because a crawler has nothing else to tell these apart by.
_REFUSALS = {
    State.PRIVATE: "Private video. Sign in if you've been granted access to this video",
    State.REMOVED: "Video unavailable. This video has been removed by the uploader",
    State.TERMINATED: "Video unavailable. This video is no longer available because the YouTube "
    "account associated with this video has been terminated.",
    State.UNAVAILABLE: "Video unavailable",
    State.AGE: "Sign in to confirm your age. This video may be inappropriate for some users.",
    State.COUNTRY: "The uploader has not made this video available in your country",
    State.MEMBERS: "Join this channel to get access to members-only content like this video, "
    "and other exclusive perks.",
    "bot": "Sign in to confirm you’re not a bot.",
    "later": "Video unavailable. This content isn't available, try again later.",
    "drm": "This video is DRM protected",
}
OUTDATED_JSON: Json = {
    "warning": "n challenge solving failed: Some formats may be missing",
    "refusal": "Requested format is not available",
}
"""All that a release of yt-dlp says once YouTube has outgrown it."""
_WITHOUT_DURATION = (Kind.PLAYLIST, Kind.LIVE, Kind.UNKNOWN_DURATION)
_templates = Environment(loader=PackageLoader("earmark.sandbox"), autoescape=True)
_NO_EVENTS: Sequence[tuple[object, ...]] = [("", "", "")]


def front_page(world: World, site_url: str) -> str:
    template = _templates.get_template("index.html")
    return template.render(world=world, site_url=site_url, crawl_labels=shlex.join(world.labels))


def refusal_json(cause: str) -> Json:
    """Why a video will not play. `cause` is its state, or an injected fault."""
    return {"refusal": _REFUSALS[cause]}


def search_entry_json(video: Video) -> Json:
    """A video's entry in search results."""
    return {
        "id": video.id,
        "path": video.path,
        "title": video.title,
        "uploader": video.uploader,
        "license": video.license,
        "duration": None if video.kind in _WITHOUT_DURATION else round(video.duration_s),
        "live_status": "is_live" if video.kind is Kind.LIVE else None,
    }


def watch_json(video: Video) -> Json:
    """A video's own page, with its media formats."""
    return search_entry_json(video) | {
        "live_status": "is_live" if video.kind is Kind.LIVE else "not_live",
        "formats": _formats(video),
    }


def _formats(video: Video) -> list[Json]:
    def media_format(track: Track, format_id: str, **details: object) -> Json:
        path = f"/sandbox/media/{video.id}/{track}"
        codecs = {"ext": container_of(video).ext, "acodec": video.codec, "vcodec": "none"}
        return {"format_id": format_id, "path": path} | codecs | details

    if video.kind is Kind.NO_AUDIO:
        return [media_format(Track.ORIGINAL, "160", acodec="none", vcodec="mp4v")]
    if video.codec is Codec.FLAC:
        return [media_format(Track.ORIGINAL, "flac")]
    itag = "251" if video.codec is Codec.OPUS else "140"
    # The wrong tracks claim higher bit rates, to catch a crawler that just takes the best.
    return [
        media_format(Track.ORIGINAL, f"{itag}-1", abr=64, language="en", language_preference=10),
        media_format(Track.DRC, f"{itag}-drc", abr=66, language="en", language_preference=10),
        media_format(Track.DUBBED, f"{itag}-0", abr=68, language="de", language_preference=-1),
    ]


@dataclass(frozen=True)
class CsvPaths:
    """Two clip lists to import, and the ground-truth events to evaluate against."""

    listed: Path
    clean: Path
    events: Path


def csv_texts(world: World, site_url: str) -> dict[str, str]:
    """The text of each CSV file, by file name."""
    events = (
        (site_url + video.path, *times)
        for video in world.videos.values()
        if video.kind not in (Kind.CLEAN, Kind.PLAYLIST)
        # A row with no label says that the video is known to hold none of the sounds.
        for times in [(e.start_s, e.end_s, e.label) for e in video.events] or _NO_EVENTS
    )
    return {
        "listed.csv": _clips_csv(world.listed, site_url),
        "clean.csv": _clips_csv(world.clean, site_url),
        "events.csv": _csv(("source", "start", "end", "label"), events),
    }


def write_lists(world: World, site_url: str, folder: Path) -> CsvPaths:
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in csv_texts(world, site_url).items():
        (folder / name).write_text(text, encoding="utf-8")
    return CsvPaths(folder / "listed.csv", folder / "clean.csv", folder / "events.csv")


def _clips_csv(clips: list[ListedClip], site_url: str) -> str:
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
