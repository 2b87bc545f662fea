"""`earmark pipeline` night after night, with a clock that jumps and a webhook on loopback.

`benchmarks/sixty_nights.py` runs this too.
"""

import io
import json
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler
from socketserver import TCPServer
from unittest.mock import patch

from earmark.cli import main
from earmark.workspace import clock, database
from earmark.workspace.settings_file import write_settings

FIRST_NIGHT = datetime(2030, 1, 1, 2, tzinfo=UTC)
PATIENCE_S = 600
TINY_MODEL = """
from torch import nn

class Tiny(nn.Linear):
    def __init__(self, n_labels):
        super().__init__(128, n_labels)

    def forward(self, x):
        return super().forward(x.mean(dim=1))
"""
# On SIGCONT its clock jumps by eight hours, as a laptop's does when it wakes.
CHILD = """
import signal, sys
from datetime import UTC, datetime, timedelta
from earmark.cli import main
from earmark.workspace import clock
ahead_s = [float(sys.argv.pop(1))]
signal.signal(signal.SIGCONT, lambda *_: ahead_s.append(8 * 3600))
clock.now = lambda: datetime.now(UTC) + timedelta(seconds=sum(ahead_s))
main()
"""


@contextmanager
def webhook():
    """Yields a server with an Apprise `url`, the `messages` that it took, and a `status` to set."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if server.status == 200:
                server.messages.append(f"{message['title']}\n{message['message']}")
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with TCPServer(("127.0.0.1", 0), Handler) as server:
        server.messages, server.status = [], 200
        server.url = f"json://ann:hunter2@127.0.0.1:{server.server_address[1]}/hook"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@dataclass(frozen=True)
class Ran:
    status: int
    output: str


class Nights:
    def __init__(self, workspace, site, settings, number=0):
        self.workspace, self.site, self.settings, self.number = workspace, site, settings, number
        self._started = datetime.now(UTC)
        self.change()

    def change(self, **sections):
        """Edit earmark.toml, as in `change(train={"epochs": 2})`."""
        edited = {name: self.settings.get(name, {}) | its for name, its in sections.items()}
        self.settings = self.settings | edited
        write_settings(self.workspace, self.settings)

    @property
    def date(self):
        return (FIRST_NIGHT + timedelta(self.number - 1)).date()

    def next(self, *options):
        self.number += 1
        return self.command("pipeline", *options)

    def command(self, *arguments):
        """Run earmark in this process, on the current night."""
        argv, ahead = ["earmark", *arguments, "-w", str(self.workspace.root)], self._ahead()
        with (
            patch.object(sys, "argv", argv),
            patch.object(clock, "now", lambda: datetime.now(UTC) + ahead),
            redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)) as output,
            redirect_stderr(output),
        ):
            try:
                main()
            except SystemExit as ended:
                return Ran(ended.code or 0, output.buffer.getvalue().decode())

    def next_with_kill(self):
        return self._disturbed(lambda process: process.kill())

    def next_with_sleep(self, seconds):
        def sleep(process):
            process.send_signal(signal.SIGSTOP)
            time.sleep(seconds)
            process.send_signal(signal.SIGCONT)

        return self._disturbed(sleep)

    def _disturbed(self, disturb):
        """Run a night in a process of its own, and disturb it once its first video has arrived."""
        self.number += 1
        site, faults, before = self.site, self.site.faults, self.site.downloads.total()
        site.faults = replace(faults, latency_s=0.05)
        command = [sys.executable, "-c", CHILD, str(self._ahead().total_seconds())]
        command += ["pipeline", "-w", self.workspace.root]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as process:
            try:
                while site.downloads.total() == before:
                    assert process.poll() is None, process.stdout.read()
                    time.sleep(0.01)
                disturb(process)
                output, _ = process.communicate(timeout=PATIENCE_S)
            finally:
                site.faults = faults
                process.kill()
        return Ran(process.returncode, output)

    def _ahead(self):
        return FIRST_NIGHT + timedelta(self.number - 1) - self._started

    def column(self, select):
        return database.query(self.workspace, select)[0].to_pylist()

    def condemned(self):
        """The videos that the site would serve, but that the ledger has ever given up on."""
        final = self.column("SELECT item_id FROM fetches WHERE final AND outcome <> 'ok'")
        return set(final) & self.site.world.fetchable - set(self.site.faults.always_429)

    def leaked(self):
        """The videos that are test clips in any version, and that any run has learned from."""
        return set(
            self.column(
                "SELECT item_id FROM stored.clips WHERE split = 'test' "
                "INTERSECT SELECT item_id FROM stored.run_clips"
            )
        )
