"""The Prefect server that a job reports to: the user's, the schedule's, or one of its own."""

import logging
import os
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from uuid import UUID

from earmark.errors import EarmarkError
from earmark.flows.tether import tethered
from earmark.progress import say
from earmark.workspace import Workspace, locks

_START_TIMEOUT_S = 600  # A first start on a busy machine can take minutes. A crash shows at once.
_SERVER_SETTINGS = {
    "PREFECT_SERVER_API_HOST": "127.0.0.1",
    # By default, any web page that the user opens may call the API, and so give a worker commands.
    "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": "http://127.0.0.1",
    # With Prefect's defaults, a server that stops soon after a flow loses its task history.
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "200",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_READ_BATCH_SIZE": "200",
    # Prefect rounds this down to whole seconds, and at 0 it spins on a whole core.
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
}
TEMPORARY = {
    "PREFECT_UI_ENABLED": "0",
    "PREFECT__SERVER_EPHEMERAL": "1",
    "PREFECT__SERVER_FINAL": "1",
}


def with_ui(workspace: Workspace) -> dict[str, str]:
    """The settings of a server that stays up."""
    return {
        "PREFECT_SERVER_UI_ENABLED": "1",
        "PREFECT_SERVER_UI_API_URL": "/api",  # Relative, so that it works through an SSH tunnel.
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(workspace.prefect_home / "ui"),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "0",
    }


def users_api() -> str | None:
    return os.environ.get("PREFECT_API_URL") or None


def configure(workspace: Workspace) -> None:
    """Set Prefect up through its environment. Call this before importing it."""
    # Commands show progress bars instead of Prefect's log, which still reaches its UI.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    os.environ.setdefault("PREFECT_LOGGING_TO_API_WHEN_MISSING_FLOW", "ignore")
    if not users_api():
        os.environ["PREFECT_HOME"] = str(workspace.prefect_home)
        no_proxy = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        os.environ["no_proxy"] = f"127.0.0.1,{no_proxy}" if no_proxy else "127.0.0.1"


@contextmanager
def connected(workspace: Workspace) -> Iterator[None]:
    """Point Prefect's client at a server, starting one for this block if there is none."""
    from prefect.client.orchestration import get_client
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogHandler, APILogWorker
    from prefect.settings import PREFECT_API_URL, temporary_settings

    with ExitStack() as stack:
        api = users_api() or _scheduled_api(workspace)
        is_ours = api is None
        if api is None:
            say("Starting Prefect")
            api = stack.enter_context(serving(workspace, _free_port(), TEMPORARY))
        stack.enter_context(temporary_settings({PREFECT_API_URL: api}))
        with get_client(sync_client=True) as client:
            if client.api_healthcheck():
                raise EarmarkError(
                    "The Prefect server at PREFECT_API_URL does not answer. "
                    "Start it, or unset that variable."
                )
        if is_ours:
            stack.callback(APILogWorker.drain_all, timeout=5)
            stack.callback(EventsWorker.drain_all, timeout=5)
            if len(workspace.live_attempts()) == 1:
                mark_dead_runs()
        log, to_prefect = logging.getLogger("earmark"), APILogHandler()
        log.addHandler(to_prefect)
        stack.callback(log.removeHandler, to_prefect)
        yield


@contextmanager
def serving(workspace: Workspace, port: int, settings: Mapping[str, str]) -> Iterator[str]:
    """Run a server on loopback, on the workspace's own database. Yields its API's address."""
    home, api = workspace.prefect_home, f"http://127.0.0.1:{port}/api"
    home.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-m", "uvicorn", "--factory", "earmark.flows.server_app:create_app"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--log-level", "error"]
    command += ["--timeout-graceful-shutdown", "2"]
    env = {**os.environ, **_SERVER_SETTINGS, **settings, "PREFECT_HOME": str(home)}
    env.pop("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", None)
    with ExitStack() as stack:
        with workspace.lock("prefect start"):  # Two servers must not migrate one database at once.
            process = stack.enter_context(tethered(command, env, home / "server.log"))
            if not _comes_up(api, process):
                raise EarmarkError(f"Prefect's server did not start. See {home / 'server.log'}.")
        yield api


@contextmanager
def offered(workspace: Workspace, api: str) -> Iterator[None]:
    """Let this workspace's other commands use a server, instead of starting their own."""
    address = workspace.locks / "prefect-api"
    with locks.exclusive(address):
        address.write_text(api)
        yield


def mark_dead_runs(**criteria: object) -> list[UUID]:
    """A run whose process was killed stays Running in Prefect. Call this when none is alive.

    `criteria` are those of Prefect's `FlowRunFilter`. Returns the runs that were marked.
    """
    from prefect.client.orchestration import get_client
    from prefect.client.schemas.filters import FlowRunFilter
    from prefect.states import Crashed

    unfinished = {"state": {"type": {"any_": ["RUNNING", "PENDING", "CANCELLING"]}}}
    which = FlowRunFilter.model_validate({**unfinished, **criteria})
    with get_client(sync_client=True) as client:
        dead = [run.id for run in client.read_flow_runs(flow_run_filter=which)]
        for run_id in dead:
            client.set_flow_run_state(run_id, Crashed(message="Its process died."), force=True)
    return dead


def _scheduled_api(workspace: Workspace) -> str | None:
    address = workspace.locks / "prefect-api"
    return address.read_text() or None if locks.is_held(address) else None


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def _comes_up(api: str, process: subprocess.Popen[bytes]) -> bool:
    deadline = time.monotonic() + _START_TIMEOUT_S
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), urllib.request.urlopen(f"{api}/health", timeout=5):
            return True
        time.sleep(0.1)
    return False
