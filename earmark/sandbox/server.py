"""The sandbox's HTTP server, which runs in background threads."""

import json
import logging
import socketserver
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from random import Random
from urllib.parse import parse_qs, urlsplit

from earmark.audio.ffmpeg_process import require_ffmpeg
from earmark.errors import InputError
from earmark.sandbox import pages
from earmark.sandbox.faults import Faults
from earmark.sandbox.media import Track, container_of, encode
from earmark.sandbox.video import RESTRICTED, Kind, State, Video
from earmark.sandbox.world import World

log = logging.getLogger(__name__)

_HTML = "text/html; charset=utf-8"
_MEMBER_COOKIE = "sandbox=member"
_SERVER_ERRORS = (HTTPStatus(500), HTTPStatus(502), HTTPStatus(503))
_PLAYLIST_LENGTH = 3
_RESULTS_PER_PAGE = 20  # As on YouTube.
_HOST = "127.0.0.1"
_NO_FAULTS = Faults()


@dataclass(frozen=True)
class HttpResponse:
    body: bytes = b""
    content_type: str = "text/plain; charset=utf-8"
    status: HTTPStatus = HTTPStatus.OK
    breaks_at: int | None = None
    """How many bytes of the body are sent before the connection is dropped."""
    stall_s: float = 0
    """How long the connection hangs before that."""
    download_of: str | None = None
    """The video's id, if the body is its complete and undamaged media."""


class Site:
    """Routes requests, injects faults and counts traffic. It knows nothing of sockets."""

    def __init__(self, world: World, url: str, faults: Faults) -> None:
        self.world = world
        self.url = url
        self.faults = faults
        self.requests = 0
        """Requests under /sandbox/. The front page and the lists never count, and never fail."""
        self.searches = 0
        """Those of them that asked for a page of search results."""
        self.downloads: Counter[str] = Counter()
        self._requests_by_target: Counter[str] = Counter()
        self._removed: set[str] = set()
        self._failed_once: set[str] = set()
        self._lock = threading.Lock()

    def remove(self, video_id: str) -> None:
        """Take a video down: it leaves the search results, and its page says it was removed."""
        self._removed.add(self.world.videos[video_id].id)

    def write_lists(self, folder: Path) -> pages.CsvPaths:
        return pages.write_lists(self.world, self.url, folder)

    def count_download(self, video_id: str) -> None:
        with self._lock:
            self.downloads[video_id] += 1

    def respond(self, target: str, cookies: str) -> HttpResponse:
        """The response to a GET of `target`, a path with its query string."""
        url = urlsplit(target)
        match url.path.split("/")[1:]:
            case [""]:
                return HttpResponse(pages.front_page(self.world, self.url).encode(), _HTML)
            case ["listed.csv" | "clean.csv" | "events.csv" as name]:
                text = pages.csv_texts(self.world, self.url)[name]
                return HttpResponse(text.encode(), "text/csv; charset=utf-8")
            case ["sandbox", route, *names]:
                fault, rng = self._draw_fault(route, target)
            case _:
                return _error(HTTPStatus.NOT_FOUND)
        outage = self.faults.outage
        if outage == "404-all" or (outage == "404" and route != "search"):
            fault = "404"
        elif route == "watch" and any(name in self.faults.always_429 for name in names):
            fault = "429"
        if fault in ("429", "403", "404", "5xx"):
            return _error(rng.choice(_SERVER_ERRORS) if fault == "5xx" else HTTPStatus(int(fault)))

        is_member = _MEMBER_COOKIE in map(str.strip, cookies.split(";"))
        video = self.world.videos.get(names[0]) if names else None
        match route, names:
            case "search", []:
                response = self._search(parse_qs(url.query))
            case "playlist", [_] if video and video.kind is Kind.PLAYLIST:
                related = [hit for hit in self.world.results(video.title) if hit.fetchable]
                response = self._listing(related, 0, _PLAYLIST_LENGTH)
            case "watch", [_]:
                response = self._watch(video, is_member, fault)
            case "media", [_, track] if video and track in tuple(Track):
                response = self._media(video, Track(track), is_member)
            case _:
                response = _error(HTTPStatus.NOT_FOUND)
        return self._with_fault(response, fault) if response.status is HTTPStatus.OK else response

    def _draw_fault(self, route: str, target: str) -> tuple[str | None, Random]:
        faults = self.faults
        with self._lock:
            self.requests += 1
            self.searches += route == "search"
            self._requests_by_target[target] += 1
            # Seeded by the request, so that the order in which threads arrive does not matter.
            rng = Random(f"{self.world.design.seed}/{target}/{self._requests_by_target[target]}")
            blocked = faults.block_after is not None and self.requests > faults.block_after
        return "429" if blocked else faults.draw(route, rng), rng

    def _search(self, form: dict[str, list[str]]) -> HttpResponse:
        query, start = form.get("q", [""])[0], form.get("start", ["0"])[0]
        count = form.get("n", [str(_RESULTS_PER_PAGE)])[0]
        if not (start.isdecimal() and count.isdecimal()):
            return _error(HTTPStatus.BAD_REQUEST)
        videos = self.world.results(query)
        for label, depth in self.faults.search_ends.items():
            if videos == self.world.results(label):
                # As on a real site, another wording brings other videos within reach.
                if query != f"{label} sound":
                    Random(query).shuffle(videos)
                videos = videos[:depth]
        return self._listing(videos, int(start), int(count))

    def _listing(self, videos: list[Video], start: int, count: int) -> HttpResponse:
        listed = [video for video in videos if video.id not in self._removed]
        entries = list(map(pages.search_entry_json, listed[start : start + count]))
        return _json({"entries": entries, "more": start + count < len(listed)})

    def _watch(self, video: Video | None, is_member: bool, fault: str | None) -> HttpResponse:
        if self.faults.outage == "outdated":
            return _json(pages.OUTDATED_JSON)
        if self.faults.outage:
            return _json(pages.refusal_json(self.faults.outage))
        if fault in ("bot", "later"):
            return _json(pages.refusal_json(fault))
        if video is None:
            return _json(pages.refusal_json(State.UNAVAILABLE))
        if (state := self._state(video, is_member)) is not State.PUBLIC:
            return _json(pages.refusal_json(state))
        with self._lock:
            if fault == "unavailable" and video.id not in self._failed_once:
                self._failed_once.add(video.id)
                return _json(pages.refusal_json(State.UNAVAILABLE))
        return _json(pages.watch_json(video))

    def _media(self, video: Video, track: Track, is_member: bool) -> HttpResponse:
        if self._state(video, is_member) is not State.PUBLIC:
            return _error(HTTPStatus.FORBIDDEN)
        return HttpResponse(
            encode(video, track), container_of(video).mime_type, download_of=video.id
        )

    def _state(self, video: Video, is_member: bool) -> State:
        if video.id in self._removed:
            return State.REMOVED
        if video.kind is Kind.PLAYLIST:
            return State.UNAVAILABLE
        return State.PUBLIC if is_member and video.state in RESTRICTED else video.state

    def _with_fault(self, response: HttpResponse, fault: str | None) -> HttpResponse:
        third = len(response.body) // 3
        match fault:
            case "stall":
                stall_s = self.faults.stall_s
                return replace(response, breaks_at=third, stall_s=stall_s, download_of=None)
            case "cut":
                return replace(response, breaks_at=third, download_of=None)
            case "short":
                return replace(response, body=response.body[:third], download_of=None)
            case "html":
                return HttpResponse(
                    b"<!doctype html><title>Error</title>Something went wrong.", _HTML
                )
        return response


def _json(page: pages.Json) -> HttpResponse:
    return HttpResponse(json.dumps(page).encode(), "application/json")


def _error(status: HTTPStatus) -> HttpResponse:
    return HttpResponse(status.phrase.encode(), status=status)


@contextmanager
def serve(world: World, faults: Faults = _NO_FAULTS, port: int = 0) -> Iterator[Site]:
    """Serve a world on loopback until the block ends. Port 0 takes any free port."""
    require_ffmpeg()
    try:
        server = _Server((_HOST, port), _Handler)
    except (OSError, OverflowError) as error:
        reason = error.strerror if isinstance(error, OSError) else "No such port"
        raise InputError(f"Cannot serve on port {port}: {reason}. Choose another.") from error
    with server:
        server.site = Site(world, f"http://{_HOST}:{server.server_address[1]}", faults)
        server.closing = threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server.site
        finally:
            server.closing.set()
            server.shutdown()


# Not http.server's subclass, which looks up the host's name and can take seconds to start.
class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128
    site: Site
    closing: threading.Event


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 60

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        site = self.server.site
        self.server.closing.wait(site.faults.latency_s)
        try:
            response = site.respond(self.path, self.headers.get("Cookie", ""))
        except Exception:
            log.exception("The sandbox could not answer %s", self.path)
            response = HttpResponse(status=HTTPStatus.INTERNAL_SERVER_ERROR)
        self._send(response)

    def _send(self, response: HttpResponse) -> None:
        self.send_response(response.status)
        self.send_header("Content-Type", response.content_type)
        self.send_header("Content-Length", str(len(response.body)))
        self.end_headers()
        sent = response.body[: response.breaks_at]
        self.wfile.write(sent[:-1])
        # Counted before the last byte, so that a client that has the file can see the count.
        if response.download_of and "Range" not in self.headers:
            self.server.site.count_download(response.download_of)
        self.wfile.write(sent[-1:])
        self.server.closing.wait(response.stall_s)

    def log_message(self, format: str, *args: object) -> None:
        log.debug(format, *args)
