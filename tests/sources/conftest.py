import re
import socket
import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler
from itertools import count
from socketserver import ThreadingTCPServer

import pytest

from earmark.orchestration.jobs import Job
from earmark.progress import progress
from earmark.sources.fetcher import Fetcher
from earmark.sources.urls import item_at
from earmark.workspace import clock
from earmark.workspace.settings_file import write_settings


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """A mistake in a test must not become a request to YouTube."""
    look_up = socket.getaddrinfo

    def guarded(host, *rest, **options):
        assert host in ("127.0.0.1", "localhost"), f"A test tried to reach {host}"
        return look_up(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)


@pytest.fixture
def configure(workspace):
    """Set the [fetch] section. Tries follow each other at once."""

    def write(machine=(), **fetch):
        chosen = {"backoff_s": 0, "workers": 2} | fetch
        write_settings(workspace, {"fetch": chosen, "machine": dict(machine)})

    write()
    return write


@pytest.fixture
def next_night(monkeypatch):
    """Stop the clock, but for a tick at each reading. Each call moves it on a day."""
    start, ticks, nights = datetime(2030, 1, 1, 2, tzinfo=UTC), count(), []
    monkeypatch.setattr(clock, "now", lambda: start + timedelta(len(nights), next(ticks) / 1000))
    return lambda: nights.append(None)


@pytest.fixture
def fetch(workspace, configure, rows):
    """One run of the fetcher over some URLs. Returns the outcomes that it added to the ledger."""

    def run(*urls, again=()):
        ledger = "SELECT outcome FROM fetches ORDER BY attempted_at, attempt"
        before = len(rows(ledger))
        fetcher = Fetcher(Job.new(workspace, "fetch"))
        with fetcher.lock(), progress("Fetching", len(urls)) as advance:
            fetcher.fetch(fetcher.pending([(item_at(url), None) for url in urls], again), advance)
        return [outcome for (outcome,) in rows(ledger)[before:]]

    return run


@pytest.fixture
def crawl(earmark, site, configure, next_night):
    """The command, against the `site` of the test's own module."""

    def run(*arguments, name="web", status=0):
        return earmark("crawl", "--name", name, "--source", site.url, *arguments, status=status)

    return run


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append((self.path, self.headers))
        page = self.server.pages.get(self.path, 404)
        with suppress(ConnectionError):
            page(self) if callable(page) else self.answer(page)

    def answer(self, page):
        """A status alone, or a body, of which a part may be asked for."""
        status, body = (page, b"") if isinstance(page, int) else (200, page)
        headers = {"Content-Type": self.server.types.get(self.path.rpartition(".")[2], "text/html")}
        if body and (span := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))):
            first, last = int(span[1]), min(int(span[2]), len(body) - 1)
            headers["Content-Range"] = f"bytes {first}-{last}/{len(body)}"
            status, body = 206, body[first : last + 1]
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def web():
    """A plain web server. Each of its `pages` is a body, a status, or a function of the request."""
    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        server.url = f"http://127.0.0.1:{server.server_address[1]}"
        server.pages, server.asked = {}, []
        server.types = {"wav": "audio/wav", "m3u8": "application/vnd.apple.mpegurl"}
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()
