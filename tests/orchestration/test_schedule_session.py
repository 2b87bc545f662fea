"""One session of the real `earmark schedule`, with a real server and worker, on a sandbox."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import pytest
from kit import tiny_design
from prefect.client.orchestration import get_client

from earmark.errors import EarmarkError
from earmark.orchestration import server
from earmark.sandbox.faults import Faults
from earmark.sandbox.server import serve
from earmark.sandbox.world import World
from earmark.workspace import WorkspaceDir
from earmark.workspace.settings_file import write_settings

pytestmark = pytest.mark.slow


@pytest.fixture
def workspace(tmp_path):
    return WorkspaceDir.at(tmp_path / """Ann's "night" {{ shift }}""")


@pytest.fixture
def site():
    with serve(World(tiny_design(videos_per_label=3))) as site:
        yield site


class ScheduleProcess:
    def __init__(self, workspace, site, folder):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.workspace, self.site, self.log = workspace, site, folder / "schedule.log"
        self.set_limit(1)
        env = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT")}
        env |= {"HOME": str(folder), "PREFECT_WORKER_QUERY_SECONDS": "2"}
        # A test runner in the background passes on that it ignores Ctrl-C.
        script = (
            "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
            "from earmark.cli import main; main()"
        )
        command = [sys.executable, "-c", script, "schedule", "-w", workspace.root]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, env=env, stdout=log, stderr=log)

    def set_limit(self, limit):
        crawl = {"labels": ["siren", "beep"], "source": self.site.url, "limit": limit}
        schedule = {"flow": "crawl", "cron": "* * * * *", "port": self.port}
        write_settings(self.workspace, {"crawl": crawl, "schedule": schedule})

    @property
    def password(self):
        return (self.workspace.root / "prefect" / "password").read_text().strip()

    def post(self, path, **body):
        url = f"http://127.0.0.1:{self.port}/api/{path}"
        for _ in range(30):
            answer = httpx.post(url, json=body, auth=tuple(self.password.split(":")), timeout=120)
            if answer.status_code != 503:  # Its database is busy. Prefect's own client retries too.
                break
            time.sleep(1)
        return answer.raise_for_status().json()

    def runs(self, *states, **criteria):
        criteria["state"] = {"type": {"any_": states}}
        return self.post("flow_runs/filter", flow_runs=criteria)

    def summaries(self, run):
        which = {"flow_run_id": {"any_": [run["id"]]}, "type": {"any_": ["markdown"]}}
        return [a["data"] for a in self.post("artifacts/filter", artifacts=which)]

    def until(self, condition):
        deadline = time.monotonic() + 1200
        while not (found := condition()):
            assert self.process.poll() is None, self.log.read_text()
            assert time.monotonic() < deadline, self.log.read_text()
            time.sleep(1)
        return found

    def wait_for_output(self, text):
        self.until(lambda: text in self.log.read_text())

    def wait_for_end(self, run):
        states = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")
        [run] = self.until(lambda: self.runs(*states, id={"any_": [run["id"]]}))
        self.wait_for_output(f"{run['name']}: {run['state_name']}.")
        return run


@pytest.fixture
def session(workspace, site, tmp_path):
    session = ScheduleProcess(workspace, site, tmp_path)
    with session.process:
        yield session
        session.process.kill()


def test_a_schedule_fires_fails_visibly_is_retried_and_stops(
    session, site, workspace, rows, monkeypatch
):
    ready = "SELECT count(*) FROM clips WHERE status = 'ready'"
    session.wait_for_output("The next crawl is at")
    assert f"Prefect's UI is at http://127.0.0.1:{session.port}\n" in session.log.read_text()
    assert "will stop growing at its limit" in session.log.read_text()
    page = httpx.get(f"http://127.0.0.1:{session.port}/v2/", timeout=120)
    assert "<html" in page.text
    assert any((workspace.prefect_home / "ui").rglob("index.html"))

    # Only its owner has the password, and this workspace's commands find it.
    api, password = f"http://127.0.0.1:{session.port}/api", session.password
    assert httpx.post(f"{api}/flow_runs/filter", timeout=120).status_code == 401
    assert f"password is in {workspace.root}/prefect/password\n" in session.log.read_text()
    assert (workspace.root / "prefect" / "password").stat().st_mode & 0o077 == 0
    with server.connected(workspace), get_client(sync_client=True) as client:
        assert len(client.read_deployments()) == 2
    monkeypatch.setenv("PREFECT_API_URL", api)
    another = WorkspaceDir.at(workspace.root.with_name("another"))
    with pytest.raises(EarmarkError, match="PREFECT_API_AUTH_STRING"), server.connected(another):
        pass

    # The cron fires. It is then paused, so that the runs which follow are the test's own.
    [first] = session.until(
        lambda: session.runs("PENDING", "RUNNING", deployment_id={"is_null_": False})
    )
    deployment = f"deployments/{first['deployment_id']}"
    session.post(f"{deployment}/pause_deployment")
    first = session.wait_for_end(first)
    assert (first["auto_scheduled"], first["state_type"]) == (True, "COMPLETED")
    assert rows(ready) == [(2,)]
    [summary] = session.summaries(first)
    assert "has 2 clips (simulated)" in summary
    assert "| siren |" in summary

    # A run that a killed command left behind is marked while the schedule goes on.
    [(attempt,)] = rows("SELECT min(attempt) FROM stored.jobs")
    left = {"parameters": {"job": {"attempt": attempt}}, "state": {"type": "RUNNING"}}
    killed = session.post("flow_runs/", flow_id=first["flow_id"], **left)

    # The next run reads the settings afresh, and is blocked.
    session.set_limit(4)
    site.faults = Faults(block_after=0)
    blocked = session.wait_for_end(session.post(f"{deployment}/create_flow_run"))
    assert blocked["state_type"] == "FAILED"
    assert "is blocking us" in blocked["state"]["message"]
    assert "is blocking us" in session.log.read_text()
    assert "is blocking us" in session.summaries(blocked)[0]
    jobs = "SELECT job, flow, status FROM jobs ORDER BY started_at"
    [done, (job, _, status)] = rows(jobs)
    assert (done[1:], status) == (("crawl", "done"), "blocked")

    # The UI's Retry button finishes that job as it was asked for: all three videos of each label.
    session.set_limit(1)
    site.faults = Faults()
    retry = {"type": "SCHEDULED", "name": "AwaitingRetry", "message": "Retry from the UI"}
    session.post(f"flow_runs/{blocked['id']}/set_state", state=retry, force=True)
    assert session.wait_for_end(blocked)["state_type"] == "COMPLETED"
    assert rows(ready) == [(6,)]
    assert rows(jobs) == [done, (job, "crawl", "done")]
    logs = session.post("logs/filter", logs={"flow_run_id": {"any_": [blocked["id"]]}})
    assert any("ran out of hits" in line["message"] for line in logs)

    assert session.runs("CRASHED", id={"any_": [killed["id"]]})

    children = psutil.Process(session.process.pid).children(recursive=True)
    assert not [child for child in children if is_alive(child) and password in str(child.cmdline())]
    session.process.send_signal(signal.SIGINT)
    assert session.process.wait(120) == 0
    assert len(children) >= 4
    assert not list(filter(is_alive, children))
    assert "Traceback" not in session.log.read_text()
    assert not (session.log.parent / ".prefect").exists()
    written = [session.log, *filter(Path.is_file, workspace.prefect_home.iterdir())]
    assert not [file for file in written if password.encode() in file.read_bytes()]


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
