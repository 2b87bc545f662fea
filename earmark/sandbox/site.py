"""How the site answers a request, and what it remembers. Sockets are the server's business."""

import json
import threading
from collections import Counter
from dataclasses import dataclass, replace
from http import HTTPStatus
from pathlib import Path
from random import Random
from urllib.parse import parse_qs, urlsplit

from earmark.sandbox import lists, pages
from earmark.sandbox.faults import Faults
from earmark.sandbox.media import Track, container_of, encode
from earmark.sandbox.video import RESTRICTED, Kind, State, Video
from earmark.sandbox.world import World

_HTML = "text/html; charset=utf-8"
_MEMBER_COOKIE = "sandbox=member"
_SERVER_ERRORS = (HTTPStatus(500), HTTPStatus(502), HTTPStatus(503))
_PLAYLIST_LENGTH = 3


@dataclass(frozen=True)
class Reply:
    body: bytes = b""
    content_type: str = "text/plain; charset=utf-8"
    status: HTTPStatus = HTTPStatus.OK
    breaks_at: int | None = None
    """How many bytes of the body are sent before the connection is dropped."""
    stall_s: float = 0
    """How long the connection hangs before that."""
    download_of: str | None = None
    """The video that this is a whole and sound copy of."""


class Site:
    def __init__(self, world: World, url: str, faults: Faults) -> None:
        self.world = world
        self.url = url
        self.faults = faults
        self.requests = 0
        """Requests under /sandbox/. The front page and the lists never count, and never fail."""
        self.downloads: Counter[str] = Counter()
        self._asked: Counter[str] = Counter()
        self._removed: set[str] = set()
        self._flickered: set[str] = set()
        self._lock = threading.Lock()

    def remove(self, video_id: str) -> None:
        """Take a video down: it leaves the search results, and its page says it was removed."""
        self._removed.add(self.world.videos[video_id].id)

    def write_lists(self, folder: Path) -> lists.Lists:
        return lists.write_lists(self.world, self.url, folder)

    def count_download(self, video_id: str) -> None:
        with self._lock:
            self.downloads[video_id] += 1

    def answer(self, target: str, cookies: str) -> Reply:
        """The reply to a GET of a path and its query."""
        url = urlsplit(target)
        match url.path.split("/")[1:]:
            case [""]:
                return Reply(pages.front_page(self.world, self.url).encode(), _HTML)
            case ["listed.csv" | "clean.csv" | "events.csv" as name]:
                text = lists.tables(self.world, self.url)[name]
                return Reply(text.encode(), "text/csv; charset=utf-8")
            case ["sandbox", route, *names]:
                fault, rng = self._draw_fault(route, target)
            case _:
                return _error(HTTPStatus.NOT_FOUND)
        if fault in ("429", "403", "5xx"):
            return _error(rng.choice(_SERVER_ERRORS) if fault == "5xx" else HTTPStatus(int(fault)))

        member = _MEMBER_COOKIE in map(str.strip, cookies.split(";"))
        video = self.world.videos.get(names[0]) if names else None
        match route, names:
            case "search", []:
                reply = self._search(parse_qs(url.query))
            case "playlist", [_] if video and video.kind is Kind.PLAYLIST:
                related = [hit for hit in self.world.results(video.title) if hit.fetchable]
                reply = self._listing(related, _PLAYLIST_LENGTH)
            case "watch", [_]:
                reply = self._watch(video, member, fault)
            case "media", [_, track] if video and track in tuple(Track):
                reply = self._media(video, Track(track), member)
            case _:
                reply = _error(HTTPStatus.NOT_FOUND)
        return self._damaged(reply, fault) if reply.status is HTTPStatus.OK else reply

    def _draw_fault(self, route: str, target: str) -> tuple[str | None, Random]:
        faults = self.faults
        with self._lock:
            self.requests += 1
            self._asked[target] += 1
            # Seeded by the request, so that the order in which threads arrive does not matter.
            rng = Random(f"{self.world.design.seed}/{target}/{self._asked[target]}")
            blocked = faults.block_after is not None and self.requests > faults.block_after
        return "429" if blocked else faults.draw(route, rng), rng

    def _search(self, query: dict[str, list[str]]) -> Reply:
        depth = query.get("n", ["20"])[0]
        if not depth.isdecimal():
            return _error(HTTPStatus.BAD_REQUEST)
        return self._listing(self.world.results(query.get("q", [""])[0]), int(depth))

    def _listing(self, videos: list[Video], depth: int) -> Reply:
        entries = [pages.entry(video) for video in videos if video.id not in self._removed]
        return _json({"entries": entries[:depth]})

    def _watch(self, video: Video | None, member: bool, fault: str | None) -> Reply:
        if fault in ("bot", "later"):
            return _json(pages.refusal(fault))
        if video is None:
            return _json(pages.refusal(State.UNAVAILABLE))
        if (state := self._state(video, member)) is not State.PUBLIC:
            return _json(pages.refusal(state))
        with self._lock:
            if fault == "unavailable" and video.id not in self._flickered:
                self._flickered.add(video.id)
                return _json(pages.refusal(State.UNAVAILABLE))
        return _json(pages.player(video))

    def _media(self, video: Video, track: Track, member: bool) -> Reply:
        if self._state(video, member) is not State.PUBLIC:
            return _error(HTTPStatus.FORBIDDEN)
        return Reply(encode(video, track), container_of(video).mime_type, download_of=video.id)

    def _state(self, video: Video, member: bool) -> State:
        if video.id in self._removed:
            return State.REMOVED
        if video.kind is Kind.PLAYLIST:
            return State.UNAVAILABLE
        return State.PUBLIC if member and video.state in RESTRICTED else video.state

    def _damaged(self, reply: Reply, fault: str | None) -> Reply:
        third = len(reply.body) // 3
        match fault:
            case "stall":
                stall_s = self.faults.stall_s
                return replace(reply, breaks_at=third, stall_s=stall_s, download_of=None)
            case "cut":
                return replace(reply, breaks_at=third, download_of=None)
            case "short":
                return replace(reply, body=reply.body[:third], download_of=None)
            case "html":
                return Reply(b"<!doctype html><title>Error</title>Something went wrong.", _HTML)
        return reply


def _json(page: pages.Json) -> Reply:
    return Reply(json.dumps(page).encode(), "application/json")


def _error(status: HTTPStatus) -> Reply:
    return Reply(status.phrase.encode(), status=status)
