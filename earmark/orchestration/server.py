"""Finding, starting and connecting to the Prefect server that a job reports to.

In order of preference, that is the server at PREFECT_API_URL, the one that `earmark schedule` runs
for the workspace, or a temporary one. Importing this module does not import Prefect.
"""

import logging
import os
import secrets
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from earmark.errors import AccessError, EarmarkError
from earmark.orchestration.supervisor import supervised
from earmark.progress import print_err
from earmark.workspace import WorkspaceDir, filesystem, locks

_START_TIMEOUT_S = 600  # A first start on a busy machine can take minutes. A crash shows at once.
_PASSWORD_VARIABLE = "PREFECT_SERVER_API_AUTH_STRING"
_APP_FACTORY = "earmark.orchestration.server_app:create_app"
_PROXY_SCHEMES = ("http", "https", "socks5", "socks5h")  # httpx raises an error on any other.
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
TEMPORARY_SETTINGS = {
    "PREFECT_UI_ENABLED": "0",
    "PREFECT__SERVER_EPHEMERAL": "1",
    "PREFECT__SERVER_FINAL": "1",
}


@dataclass(frozen=True)
class ServerLogin:
    api: str
    password: str = field(repr=False)


def ui_settings(workspace: WorkspaceDir) -> dict[str, str]:
    """The settings of a long-lived server, which also serves Prefect's UI."""
    return {
        "PREFECT_SERVER_UI_ENABLED": "1",
        "PREFECT_SERVER_UI_API_URL": "/api",  # Relative, so that it works through an SSH tunnel.
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(workspace.prefect_home / "ui"),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "0",
    }


def user_api_url() -> str | None:
    return os.environ.get("PREFECT_API_URL") or None


def is_available(workspace: WorkspaceDir) -> bool:
    """Whether the user has named a server, or the workspace's own is up. Makes no request."""
    return bool(user_api_url() or _published_login(workspace))


def configure(workspace: WorkspaceDir) -> None:
    """Set Prefect up through its environment. Call this before importing it."""
    # Commands show progress bars instead of Prefect's log, which still reaches its UI.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    os.environ.setdefault("PREFECT_LOGGING_TO_API_WHEN_MISSING_FLOW", "ignore")
    if not user_api_url():
        os.environ["PREFECT_HOME"] = str(workspace.prefect_home)
    _exempt_loopback_from_proxies()


def _exempt_loopback_from_proxies() -> None:
    """Prefect's clients take their proxies from the environment, and from nowhere else."""
    proxies = urllib.request.getproxies()
    exempt = [host.strip() for host in proxies.pop("no", "").split(",") if host.strip()]
    if not proxies or "*" in exempt:
        return
    for key in proxies.keys() & {"http", "https", "all"}:
        scheme, has_scheme, _ = proxies[key].lower().partition("://")
        if has_scheme and scheme not in _PROXY_SCHEMES:
            raise AccessError(
                f"{key.upper()}_PROXY names a kind of proxy that Prefect cannot use. Start it with "
                f"one of {', '.join(f'{each}://' for each in _PROXY_SCHEMES)}, or unset it and "
                "set fetch.proxy."
            )
    # Once one such variable is set, Python ignores macOS's system proxies. So those are copied.
    os.environ.update({f"{key}_proxy": url for key, url in proxies.items()})
    os.environ["no_proxy"] = ",".join(dict.fromkeys([*exempt, "127.0.0.1", "localhost"]))


@contextmanager
def connected(workspace: WorkspaceDir) -> Iterator[None]:
    """Point Prefect's client at a server, starting one for this block if there is none."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogHandler, APILogWorker
    from prefect.settings import temporary_settings

    from earmark.orchestration.flow_runs import mark_dead_runs, mark_killed_jobs

    with ExitStack() as stack:
        api, login = user_api_url(), _published_login(workspace)
        if is_temporary := not (api or login):
            print_err("Starting Prefect")
            login = stack.enter_context(
                serving_with_password(workspace, _free_port(), TEMPORARY_SETTINGS)
            )
        # A password goes only to the server that it was made for.
        if login and (api or login.api).rstrip("/") == login.api:
            stack.enter_context(
                temporary_settings({"api.url": login.api, "api.auth_string": login.password})
            )
        else:
            stack.enter_context(temporary_settings({"api.url": api}))
        _check_connection()
        if is_temporary:
            stack.callback(APILogWorker.drain_all, timeout=5)
            stack.callback(EventsWorker.drain_all, timeout=5)
            if len(workspace.live_attempts()) == 1:
                mark_dead_runs()
        mark_killed_jobs(workspace)
        log, handler = logging.getLogger("earmark"), APILogHandler()
        log.addHandler(handler)
        stack.callback(log.removeHandler, handler)
        yield


@contextmanager
def serving(workspace: WorkspaceDir, port: int, settings: Mapping[str, str]) -> Iterator[str]:
    """Run a server on loopback, on the workspace's own database. Yields its API's address."""
    home, api = workspace.prefect_home, f"http://127.0.0.1:{port}/api"
    home.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-m", "uvicorn", "--factory", _APP_FACTORY]
    command += ["--host", "127.0.0.1", "--port", str(port), "--log-level", "error"]
    command += ["--timeout-graceful-shutdown", "2"]
    env = {**os.environ, **_SERVER_SETTINGS, **settings, "PREFECT_HOME": str(home)}
    env.pop("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", None)
    with ExitStack() as stack:
        with workspace.lock("prefect start"):  # Two servers must not migrate one database at once.
            process = stack.enter_context(supervised(command, env, home / "server.log"))
            if not _wait_until_healthy(api, process):
                raise EarmarkError(f"Prefect's server did not start. See {home / 'server.log'}.")
        yield api


@contextmanager
def serving_with_password(
    workspace: WorkspaceDir, port: int, settings: Mapping[str, str]
) -> Iterator[ServerLogin]:
    """Like `serving`, with authentication.

    Any local user can reach loopback, and whoever can call the API can run commands on a worker.
    """
    password = os.environ.get(_PASSWORD_VARIABLE) or f"earmark:{secrets.token_hex(16)}"
    with serving(workspace, port, {**settings, _PASSWORD_VARIABLE: password}) as api:
        yield ServerLogin(api, password)


@contextmanager
def publish_api_url(workspace: WorkspaceDir, login: ServerLogin) -> Iterator[None]:
    """Let this workspace's other commands use a server, instead of starting their own."""
    url_file, secret_file = _url_file(workspace), password_file(workspace)
    with filesystem.atomic_write(secret_file) as tmp:
        tmp.touch(mode=0o600)
        tmp.write_text(f"{login.password}\n")
    try:
        with locks.exclusive(url_file):
            url_file.write_text(login.api)
            yield
    finally:
        secret_file.unlink(missing_ok=True)


def password_file(workspace: WorkspaceDir) -> Path:
    return workspace.prefect_home / "password"


def _url_file(workspace: WorkspaceDir) -> Path:
    """Holds the API's URL, and is locked for as long as that server is up."""
    return workspace.locks / "prefect-api"


def _published_login(workspace: WorkspaceDir) -> ServerLogin | None:
    url_file = _url_file(workspace)
    with suppress(FileNotFoundError):
        if locks.is_held(url_file) and (api := url_file.read_text()):
            return ServerLogin(api, password_file(workspace).read_text().removesuffix("\n"))
    return None


def _check_connection() -> None:
    from prefect.client.orchestration import get_client
    from prefect.exceptions import PrefectHTTPStatusError

    with get_client(sync_client=True) as client:
        if client.api_healthcheck():
            raise EarmarkError(
                "The Prefect server at PREFECT_API_URL does not answer. "
                "Start it, or unset that variable."
            )
        try:
            client.read_flows(limit=1)  # The health check needs no password.
        except PrefectHTTPStatusError as error:
            if not error.response.is_client_error:
                raise
            raise EarmarkError(
                f"The Prefect server at PREFECT_API_URL answers HTTP {error.response.status_code}. "
                "Check that address, and set PREFECT_API_AUTH_STRING to its password or "
                "PREFECT_API_KEY to its key."
            ) from None


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def _wait_until_healthy(api: str, process: subprocess.Popen[bytes]) -> bool:
    deadline = time.monotonic() + _START_TIMEOUT_S
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), urllib.request.urlopen(f"{api}/health", timeout=5):
            return True
        time.sleep(0.1)
    return False
