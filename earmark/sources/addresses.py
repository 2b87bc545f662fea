"""The sources that can be searched, and which item a link or an id stands for."""

import re
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import parse_qs, urlencode, urlsplit

from earmark.errors import InputError, did_you_mean

_YOUTUBE_ID = re.compile(r"[A-Za-z0-9_-]{11}")
_YOUTUBE_HOST = re.compile(r"(?:[\w-]+\.)?(youtube\.com|youtube-nocookie\.com|youtu\.be)", re.I)
_SANDBOX_PATH = re.compile(r"/sandbox/watch/([\w-]+)")
_DEEPEST = 20_000  # Pages of results are asked for only as they are read.


class BadAddress(Exception):
    """A link that leads to no single item."""


@dataclass(frozen=True)
class Item:
    source: str
    id: str  # Opaque: it may start with "-", and letter case matters.
    url: str


@dataclass(frozen=True)
class Source:
    name: str
    search: str  # What yt-dlp is given.
    video_extractor: str  # A result from any other is a playlist or a channel.
    per_hour: float

    def search_for(self, query: str) -> str:
        return self.search.format(query=query, form=urlencode({"q": query}), depth=_DEEPEST)


SOURCES = {
    # A guest gets about 300 videos an hour from YouTube.
    "youtube": Source("youtube", "ytsearch{depth}:{query}", "Youtube", per_hour=240),
    "soundcloud": Source("soundcloud", "scsearch{depth}:{query}", "Soundcloud", per_hour=600),
}
OTHER_HOSTS_PER_HOUR = 3600


def source_named(name: str) -> Source:
    """A source from the table, or the sandbox at a URL."""
    if re.fullmatch(r"https?://[\w.:\[\]-]+/?", name):
        search = f"{name.rstrip('/')}/sandbox/search?{{form}}&n={{depth}}"
        return Source("sandbox", search, "Sandbox", OTHER_HOSTS_PER_HOUR)
    if name.lower() not in SOURCES:
        choices = f" Choose {', '.join(SOURCES)}, or the URL that `earmark sandbox` prints."
        raise InputError(f'No source "{name}".{did_you_mean(name, SOURCES) or choices}')
    return SOURCES[name.lower()]


def youtube_item(video_id: str) -> Item:
    return Item("youtube", video_id, f"https://www.youtube.com/watch?v={video_id}")


def item_at(address: str) -> Item | None:
    """The item behind a URL or a YouTube id. None when the text is neither."""
    if _YOUTUBE_ID.fullmatch(address):
        return youtube_item(address)
    lacks_scheme = "/" in address and _YOUTUBE_HOST.fullmatch(address.partition("/")[0])
    try:
        url = urlsplit(f"https://{address}" if lacks_scheme else address)
    except ValueError:
        return None
    if url.scheme not in ("http", "https") or not url.hostname:
        return None
    if _YOUTUBE_HOST.fullmatch(url.hostname):
        path = re.fullmatch(r"(/shorts|/embed|/live|/v)?/([\w-]+)/?", url.path)
        in_path = path[2] if path and (path[1] or url.hostname.endswith("youtu.be")) else ""
        video_id = parse_qs(url.query).get("v", [in_path])[0]
        if not _YOUTUBE_ID.fullmatch(video_id) or video_id == "videoseries":
            raise BadAddress(f"{address} is not a link to one video")
        return youtube_item(video_id)
    if watched := _SANDBOX_PATH.fullmatch(url.path):
        return Item("sandbox", watched[1], address)
    is_soundcloud = url.hostname.split(".")[-2:] == ["soundcloud", "com"]
    return Item("soundcloud" if is_soundcloud else url.hostname, address, address)


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False
