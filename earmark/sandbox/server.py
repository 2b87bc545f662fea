"""Serve a world on loopback, from background threads."""

import logging
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler

from earmark.audio.decode import require_ffmpeg
from earmark.errors import InputError
from earmark.sandbox.faults import Faults
from earmark.sandbox.site import Reply, Site
from earmark.sandbox.world import World

__all__ = ["Site", "serve"]

log = logging.getLogger(__name__)

_HOST = "127.0.0.1"
_NO_FAULTS = Faults()


@contextmanager
def serve(world: World, faults: Faults = _NO_FAULTS, port: int = 0) -> Iterator[Site]:
    """The site, for as long as the block lasts. Port 0 takes any free one."""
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
            reply = site.answer(self.path, self.headers.get("Cookie", ""))
        except Exception:
            log.exception("The sandbox could not answer %s", self.path)
            reply = Reply(status=HTTPStatus.INTERNAL_SERVER_ERROR)
        self._send(reply)

    def _send(self, reply: Reply) -> None:
        self.send_response(reply.status)
        self.send_header("Content-Type", reply.content_type)
        self.send_header("Content-Length", str(len(reply.body)))
        self.end_headers()
        sent = reply.body[: reply.breaks_at]
        self.wfile.write(sent[:-1])
        # Counted before the last byte, so that a client that has the file can see the count.
        if reply.download_of:
            self.server.site.count_download(reply.download_of)
        self.wfile.write(sent[-1:])
        self.server.closing.wait(reply.stall_s)

    def log_message(self, format: str, *args: object) -> None:
        log.debug(format, *args)
