"""YouTube, and the many forms of a link to one of its videos."""

import re
from urllib.parse import unquote, urlsplit

from earmark.sources.source import BadAddress, Item, Source

VIDEO_ID = "[A-Za-z0-9_-]{11}"
_WHOLE_ID = rf"(?!videoseries|live_stream)({VIDEO_ID})(?![\w-])"
# Links are copied out of HTML (&amp;), and out of other links (%3Fv%3D).
_IN_QUERY = re.compile(rf"[?&;]v={_WHOLE_ID}")
_IN_PATH = re.compile(rf"/(?:shorts|embed|live|watch|v|e)/{_WHOLE_ID}")
_IN_SHORT_LINK = re.compile(f"/{_WHOLE_ID}")


def youtube_item(video_id: str) -> Item:
    return Item("youtube", video_id, f"https://www.youtube.com/watch?v={video_id}")


def _item_at(address: str) -> Item:
    url = urlsplit(address)
    in_path = _IN_SHORT_LINK if (url.hostname or "").endswith("youtu.be") else _IN_PATH
    if not (found := in_path.match(url.path) or _IN_QUERY.search(unquote(f"?{url.query}"))):
        raise BadAddress(f"{address} is not a link to one video")
    return youtube_item(found[1])


SOURCE = Source(
    "youtube",
    "ytsearch{depth}:{query}",
    "Youtube",
    per_hour=240,  # A guest gets about 300 videos an hour.
    domains=["youtube.com", "youtube-nocookie.com", "youtu.be"],
    item_at=_item_at,
)
