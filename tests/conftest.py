import os
import socket
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest
import typer.main
from hypothesis import settings

from earmark.cli import main
from earmark.orchestration import server
from earmark.report import page
from earmark.workspace import WorkspaceDir, database

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("needs the real datasets in ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="session", autouse=True)
def prefect_home(tmp_path_factory):
    """Keep the tests away from the developer's own workspace and Prefect."""
    for name in ("EARMARK_WORKSPACE", "PREFECT_API_URL", "PREFECT_API_KEY"):
        os.environ.pop(name, None)
    home = WorkspaceDir.at(tmp_path_factory.mktemp("prefect"))
    server.configure(home)
    os.environ["XDG_STATE_HOME"] = str(home.root / "state")
    return home


@pytest.fixture(scope="session", autouse=True)
def no_waiting_for_the_disk():
    """Only a power cut could show that a file was not synced. A killed process loses nothing."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", os.fstat)
        yield


@pytest.fixture(scope="session", autouse=True)
def one_parser():
    """Typer would build every command's parser again for each command that a test runs."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(typer.main, "get_command", cache(typer.main.get_command))
        yield


@pytest.fixture(scope="session")
def prefect_api(prefect_home):
    """One real Prefect server for the whole test run."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with server.serving(prefect_home, port, server.TEMPORARY_SETTINGS) as api:
        yield api
        from prefect.logging.handlers import APILogWorker

        APILogWorker.drain_all(timeout=5)  # Or it would call the stopped server for a minute.


@pytest.fixture
def prefect(prefect_api, monkeypatch):
    """Commands report to a real Prefect server. Without this they run their flows directly."""
    monkeypatch.setenv("PREFECT_API_URL", prefect_api)
    return prefect_api


@pytest.fixture
def blank_report(monkeypatch):
    """For tests of many nights that never read the report, which takes seconds to draw."""
    monkeypatch.setattr(page, "render", lambda _, stamp: stamp)


@pytest.fixture
def workspace(tmp_path):
    return WorkspaceDir.at(tmp_path / "workspace")


@pytest.fixture
def rows(workspace):
    """A query's rows, as tuples."""

    def run(select):
        table = database.user_query(workspace, select)
        return list(zip(*(column.to_pylist() for column in table.columns), strict=True))

    return run


@dataclass
class Ran:
    status: int
    out: str
    err: str


@pytest.fixture
def earmark(workspace, monkeypatch, capsys):
    """Run a command in this process, on `workspace`, and check its exit status."""
    monkeypatch.setenv("EARMARK_WORKSPACE", str(workspace.root))

    def run(*arguments, status=0):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["earmark", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        if ended.value.code == 130 and status not in (None, 130):
            raise KeyboardInterrupt  # The command caught a Ctrl-C that was meant for pytest.
        ran = Ran(ended.value.code or 0, *capsys.readouterr())
        assert status in (None, ran.status), ran
        return ran

    return run
