"""What the site says about its videos: JSON for the extractors, and a front page for people."""

import shlex
from typing import Any

from jinja2 import Environment, PackageLoader

from earmark.sandbox.media import Track, container_of
from earmark.sandbox.video import Codec, Kind, State, Video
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
}
_WITHOUT_DURATION = (Kind.PLAYLIST, Kind.LIVE, Kind.UNKNOWN_DURATION)
_templates = Environment(loader=PackageLoader("earmark.sandbox"), autoescape=True)


def front_page(world: World, site_url: str) -> str:
    template = _templates.get_template("index.html")
    return template.render(world=world, site_url=site_url, crawl_labels=shlex.join(world.labels))


def refusal(cause: str) -> Json:
    """Why a video will not play: its state, or the fault of that name."""
    return {"refusal": _REFUSALS[cause]}


def entry(video: Video) -> Json:
    """A video as a search shows it."""
    return {
        "id": video.id,
        "path": video.path,
        "title": video.title,
        "uploader": video.uploader,
        "duration": None if video.kind in _WITHOUT_DURATION else round(video.duration_s),
        "live_status": "is_live" if video.kind is Kind.LIVE else None,
    }


def player(video: Video) -> Json:
    """A video as its own page shows it."""
    return entry(video) | {
        "live_status": "is_live" if video.kind is Kind.LIVE else "not_live",
        "license": video.license,
        "formats": _formats(video),
    }


def _formats(video: Video) -> list[Json]:
    def offer(track: Track, format_id: str, **details: object) -> Json:
        path = f"/sandbox/media/{video.id}/{track}"
        codecs = {"ext": container_of(video).ext, "acodec": video.codec, "vcodec": "none"}
        return {"format_id": format_id, "path": path} | codecs | details

    if video.kind is Kind.NO_AUDIO:
        return [offer(Track.ORIGINAL, "160", acodec="none", vcodec="mp4v")]
    if video.codec is Codec.FLAC:
        return [offer(Track.ORIGINAL, "flac")]
    itag = "251" if video.codec is Codec.OPUS else "140"
    # The wrong tracks claim higher bit rates, to catch a crawler that just takes the best.
    return [
        offer(Track.ORIGINAL, f"{itag}-1", abr=64, language="en", language_preference=10),
        offer(Track.DRC, f"{itag}-drc", abr=66, language="en", language_preference=10),
        offer(Track.DUBBED, f"{itag}-0", abr=68, language="de", language_preference=-1),
    ]
