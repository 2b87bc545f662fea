import os
import select
import socket
import sqlite3
import subprocess
import sys
import time
import urllib.request
from contextlib import closing, suppress

import httpx
import psutil
import pytest
from kit import write_label_folders
from prefect.settings import get_current_settings

from earmark.orchestration import server
from earmark.orchestration.flow_runs import mark_dead_runs
from earmark.orchestration.jobs import Job
from earmark.workspace import WorkspaceDir
from earmark.workspace.settings_file import write_settings

pytestmark = pytest.mark.slow


def post_json(url, body):
    for _ in range(30):
        response = httpx.post(url, json=body, timeout=60)
        if response.status_code != 503:  # Its database is busy. Prefect's own client retries too.
            break
        time.sleep(1)
    return response.raise_for_status().json()


def test_a_command_for_a_cluster_runs_a_quiet_server_of_its_own_and_keeps_its_history(
    earmark, workspace, tmp_path
):
    earmark("import", "folder", write_label_folders(tmp_path / "sounds"), "--name", "tones")
    write_settings(workspace, {"machine": {"dask": "tcp://127.0.0.1:1"}})  # `fetch` never calls it.
    home = tmp_path / "home"
    home.mkdir()
    env = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT")}

    command = [sys.executable, "-c", "from earmark.cli import main; main()", "fetch", "tones"]
    with subprocess.Popen(
        command, env=env | {"HOME": str(home)}, stderr=subprocess.PIPE, text=True
    ) as process:
        without_password = first_status_from_child_server(process)
        stderr = process.communicate(timeout=1200)[1]

    assert process.returncode == 0, stderr
    assert without_password == 401
    assert "Starting Prefect" in stderr
    assert not [sign for sign in (" | ", "Flow run", "Task run", "Warning") if sign in stderr]
    assert not (home / ".prefect").exists()
    with closing(sqlite3.connect(workspace.prefect_home / "prefect.db")) as history:
        assert history.execute("SELECT state_type FROM flow_run").fetchall() == [("COMPLETED",)]
        tasks = history.execute("SELECT DISTINCT state_type FROM task_run").fetchall()
        assert tasks == [("COMPLETED",)]
        assert history.execute("SELECT * FROM log").fetchall()
    folders = [process.info["cwd"] for process in psutil.process_iter(["cwd"])]
    assert str(workspace.prefect_home) not in folders


def first_status_from_child_server(command):
    while command.poll() is None:
        with suppress(psutil.Error, httpx.TransportError):
            for child in psutil.Process(command.pid).children(recursive=True):
                if "--port" in (words := child.cmdline()):
                    port = words[words.index("--port") + 1]
                    return httpx.get(f"http://127.0.0.1:{port}/api/hello", timeout=60).status_code
        time.sleep(0.1)
    return None


def test_a_server_is_available_if_the_user_names_one_or_the_workspaces_is_up(
    workspace, monkeypatch
):
    monkeypatch.delenv("PREFECT_API_URL", raising=False)
    assert not server.is_available(workspace)
    assert not workspace.root.exists()

    with server.publish_api_url(
        workspace, server.ServerLogin("http://127.0.0.1:1/api", "earmark:secret")
    ):
        assert server.is_available(workspace)
    assert not server.is_available(workspace)

    monkeypatch.setenv("PREFECT_API_URL", "http://127.0.0.1:1/api")
    assert server.is_available(workspace)


def test_a_server_that_the_user_names_never_gets_the_schedules_password(prefect, workspace):
    schedule = server.ServerLogin("http://127.0.0.1:1/api", "earmark:secret")
    with server.publish_api_url(workspace, schedule), server.connected(workspace):
        api = get_current_settings().api
    assert (api.url, api.auth_string) == (prefect, None)


def test_a_killed_jobs_run_and_tasks_are_marked_but_no_live_or_foreign_one(
    earmark, prefect, workspace, tmp_path, rows
):
    def post(path, **body):
        return post_json(f"{prefect}/{path}", body)

    def start_task(run):
        task = {"task_key": "shard", "dynamic_key": str(time.time()), "state": {"type": "RUNNING"}}
        return f"task_runs/{post('task_runs/', flow_run_id=run['id'], **task)['id']}"

    def start(parameters):
        running = {"parameters": parameters, "state": {"type": "RUNNING"}}
        return post("flow_runs/", flow_id=real["flow_id"], **running)

    def states(*paths):
        with server.connected(workspace):
            return [httpx.get(f"{prefect}/{p}", timeout=60).json()["state_type"] for p in paths]

    earmark("import", "folder", write_label_folders(tmp_path / "sounds", 1), "--name", "tones")
    write_settings(workspace, {"fetch": {"proxy": "http://ann:hunter2@127.0.0.1:1"}})
    earmark("fetch", "tones")
    [(job,)] = rows("SELECT job FROM jobs")
    [real] = post("flow_runs/filter", flow_runs={"name": {"any_": [f"fetch-{job}"]}})
    assert "hunter2" not in str(real)

    live, foreign = (
        Job.new(each, "fetch") for each in (workspace, WorkspaceDir.at(tmp_path / "b"))
    )
    killed = start(real["parameters"])
    runs = [killed, *(start({"job": {"attempt": each.attempt}}) for each in (live, foreign))]
    paths = [path for run in runs for path in (f"flow_runs/{run['id']}", start_task(run))]
    with live.running():
        assert states(*paths) == ["CRASHED"] * 2 + ["RUNNING"] * 4
        assert states(start_task(killed)) == ["CRASHED"]  # Recorded after its run was marked.


def test_runs_left_unfinished_are_marked_as_crashed(prefect, workspace):
    def post(path, **body):
        return post_json(f"{prefect}/{path}/", body)

    flow = post("flows", name="killed")["id"]
    runs = [
        post("flow_runs", flow_id=flow, state={"type": state})["id"]
        for state in ("RUNNING", "PENDING", "COMPLETED", "SCHEDULED")
    ]
    with server.connected(workspace):
        mark_dead_runs()

    states = [httpx.get(f"{prefect}/flow_runs/{run}", timeout=60).json() for run in runs]
    assert [run["state_type"] for run in states] == ["CRASHED", "CRASHED", "COMPLETED", "SCHEDULED"]


def test_other_web_pages_may_not_call_the_server(prefect_api):
    answer = httpx.get(
        f"{prefect_api}/health", headers={"Origin": "http://127.0.0.1:1"}, timeout=60
    )
    assert answer.is_success
    assert "access-control-allow-origin" not in answer.headers


def test_a_users_server_that_is_down_gets_a_plain_message(earmark, tmp_path, monkeypatch):
    earmark("import", "folder", write_label_folders(tmp_path / "sounds"), "--name", "tones")
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        port = not_listening.getsockname()[1]
        monkeypatch.setenv("PREFECT_API_URL", f"http://127.0.0.1:{port}/api")
        assert "PREFECT_API_URL does not answer" in earmark("features", "tones", status=1).err


@pytest.fixture
def no_proxies(monkeypatch):
    """An environment of the test's own, without this machine's proxies."""
    plain = {name: value for name, value in os.environ.items() if "_proxy" not in name.lower()}
    monkeypatch.setattr(os, "environ", plain)


@pytest.mark.usefixtures("prefect", "no_proxies")
def test_a_socks_proxy_in_the_environment_is_not_used_for_prefect(earmark, tmp_path, rows):
    earmark("import", "folder", write_label_folders(tmp_path / "sounds", 1), "--name", "tones")
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        os.environ["ALL_PROXY"] = f"socks5://127.0.0.1:{proxy.getsockname()[1]}"
        earmark("fetch", "tones")
        assert select.select([proxy], [], [], 0)[0] == []
    assert rows("SELECT status FROM jobs") == [("done",)]


@pytest.mark.usefixtures("no_proxies")
@pytest.mark.parametrize("system", [{}, {"https": "http://proxy.invalid:3128"}])
def test_crawls_keep_the_systems_proxy(workspace, monkeypatch, system):
    def as_on_macos():
        return urllib.request.getproxies_environment() or dict(system)

    monkeypatch.setattr(urllib.request, "getproxies", as_on_macos)
    server.configure(workspace)
    assert as_on_macos() == (system and system | {"no": "127.0.0.1,localhost"})
