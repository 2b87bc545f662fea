"""A tiny pipeline that is killed or starved of disk, and what must hold afterwards.

`benchmarks/kills.py` runs this too.
"""

import os
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager, suppress
from uuid import uuid4

import psutil
from kit import tiny_design

from earmark.sandbox.faults import Faults
from earmark.sandbox.server import serve
from earmark.sandbox.world import World
from earmark.workspace import database
from earmark.workspace.settings_file import write_settings

PATIENCE_S = 600
# Everything that a pipeline leaves, but for the times at which it did so.
RESULTS = {
    "datasets": "SELECT * EXCLUDE (created_at) FROM datasets",
    "clips": "FROM clips",
    "moved_labels": "FROM moved_labels",
    "hits": "SELECT * EXCLUDE (found_at, night) FROM hits",
    "fetches": "SELECT * EXCLUDE (attempted_at, night) FROM fetches",
    "files": "SELECT path, reason FROM files",
    "runs": "SELECT * EXCLUDE (created_at) FROM runs",
    "run_clips": "FROM run_clips",
    "epochs": "SELECT * EXCLUDE (seconds) FROM epochs",
    "scores": "FROM scores",
    "metrics": "FROM metrics",
}


def tiny_site():
    """Slow enough that a kill can land between two downloads."""
    return serve(World(tiny_design(video_s=(3.1, 3.4))), Faults(latency_s=0.05))


def set_up(workspace, site, **machine):
    settings = {
        "crawl": {"labels": site.world.labels, "source": site.url, "limit": 5},
        "pipeline": {"pad_s": 1, "corruption_rate": 34},
        "train": {"epochs": 3},
        "fetch": {"workers": 2},
        "machine": {"device": "cpu", "min_free_gb": 0, **machine},
    }
    write_settings(workspace, settings)


def results(workspace):
    return {
        name: database.rows(workspace, f"FROM ({select}) ORDER BY ALL")
        for name, select in RESULTS.items()
    }


def column(workspace, select):
    return database.query(workspace, select)[0].to_pylist()


def finished_downloads(workspace, site):
    """How often the site has served each item that the ledger says has arrived."""
    arrived = column(workspace, "SELECT item_id FROM fetches WHERE outcome = 'ok'")
    return Counter({item_id: site.downloads[item_id] for item_id in arrived})


def assert_recovered(workspace, site, expected, finished):
    found = results(workspace)
    assert len(expected["metrics"]) > 0
    for table in RESULTS:
        assert found[table] == expected[table], f"{table} differs from an undisturbed run's"
    assert {item_id: site.downloads[item_id] for item_id in finished} == dict(finished)
    assert column(workspace, "SELECT stage FROM stages WHERE status = 'running'") == []
    assert column(workspace, "SELECT status FROM jobs") == ["done"]


class Command:
    """earmark in a process of its own. A mark in the environment tells all that it starts."""

    def __init__(self, workspace, verb, api, log):
        self.workspace, self._log, self._mark = workspace, log, uuid4().hex
        env = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT")}
        env |= {"CRASH_MARK": self._mark, "PREFECT_HOME": str(log.parent / "prefect-client")}
        env |= {"PREFECT_API_URL": api} if api else {}
        main = [sys.executable, "-c", "from earmark.cli import main; main()"]
        with log.open("wb") as output:
            command = [*main, verb, "-w", workspace.root]
            self.process = subprocess.Popen(command, stdout=output, stderr=output, env=env)

    @property
    def output(self):
        return self._log.read_text()

    def wait_until(self, has_happened):
        deadline = time.monotonic() + PATIENCE_S
        while not has_happened():
            assert self.process.poll() is None, f"It ended too soon:\n{self.output}"
            assert time.monotonic() < deadline, self.output
            time.sleep(0.02)

    def finish(self, status=0):
        assert self.process.wait(PATIENCE_S) == status, self.output
        assert "Traceback" not in self.output, self.output
        self._assert_no_process_is_left()

    def kill(self):
        """`kill -9` for earmark alone. What it started must end by itself."""
        self.process.kill()
        self.process.wait()
        self._assert_no_process_is_left()
        assert column(self.workspace, "SELECT stage FROM stages WHERE status = 'running'") == []

    def survivors(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("CRASH_MARK") == self._mark:
                    found.append(process)
        return found

    def _assert_no_process_is_left(self):
        deadline = time.monotonic() + 60
        while left := self.survivors():
            assert time.monotonic() < deadline, f"Left behind: {left}"
            time.sleep(0.1)


@contextmanager
def started(workspace, verb, api, log):
    """With `api` None, the command starts a Prefect server of its own."""
    command = Command(workspace, verb, api, log)
    try:
        yield command
    finally:
        command.process.kill()
        command.process.wait()


def has_part(workspace, ledger):
    return any(part_id.startswith(f"{ledger}#") for part_id in workspace.store.manifest_parts())


def has_checkpoint(workspace):
    return any(not file.suffix for file in workspace.cache.glob("checkpoints/*"))
