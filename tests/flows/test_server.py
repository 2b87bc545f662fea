import os
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

import httpx
import psutil
from kit import write_label_folders

from earmark.flows import server


def test_a_plain_command_runs_a_quiet_server_of_its_own_and_keeps_its_history(
    earmark, workspace, tmp_path
):
    earmark("import", "folder", write_label_folders(tmp_path / "sounds"), "--name", "tones")
    home = tmp_path / "home"
    home.mkdir()
    env = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT")}

    command = [sys.executable, "-c", "from earmark.cli import main; main()", "features", "tones"]
    ran = subprocess.run(
        command, env=env | {"HOME": str(home)}, capture_output=True, text=True, timeout=1200
    )

    assert ran.returncode == 0, ran.stderr
    assert "Starting Prefect" in ran.stderr
    assert not [sign for sign in (" | ", "Flow run", "Task run", "Warning") if sign in ran.stderr]
    assert not (home / ".prefect").exists()
    with closing(sqlite3.connect(workspace.prefect_home / "prefect.db")) as history:
        assert history.execute("SELECT state_type FROM flow_run").fetchall() == [("COMPLETED",)]
        tasks = history.execute("SELECT DISTINCT state_type FROM task_run").fetchall()
        assert tasks == [("COMPLETED",)]
    folders = [process.info["cwd"] for process in psutil.process_iter(["cwd"])]
    assert str(workspace.prefect_home) not in folders


def test_runs_left_unfinished_are_marked_as_crashed(prefect, workspace):
    def post(path, **body):
        return httpx.post(f"{prefect}/{path}/", json=body, timeout=60).raise_for_status().json()

    flow = post("flows", name="killed")["id"]
    runs = [
        post("flow_runs", flow_id=flow, state={"type": state})["id"]
        for state in ("RUNNING", "PENDING", "COMPLETED", "SCHEDULED")
    ]
    with server.connected(workspace):
        server.mark_dead_runs()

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
