"""`earmark schedule`: a server, the deployments and a worker, kept up until told to stop.

Call `server.configure` before importing this.
"""

import asyncio
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import httpx
from prefect.client.schemas.objects import FlowRun
from prefect.server.schemas.schedules import CronSchedule
from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, get_current_settings, temporary_settings

from earmark.errors import BusyError, EarmarkError, InputError
from earmark.orchestration import deployments, notifications, server
from earmark.orchestration.flow_runs import FlowRunMonitor, mark_dead_runs, mark_killed_jobs
from earmark.orchestration.nights import NextRun, night_job, schedule_lock
from earmark.progress import print_err
from earmark.workspace import WorkspaceDir, clock, locks
from earmark.workspace.settings_file import read_settings

_POLL_S = 3


class Scheduler:
    """The constructor validates the settings and starts nothing. `serve` runs the schedule."""

    def __init__(self, workspace: WorkspaceDir, print_out: Callable[[str], None]) -> None:
        self._workspace, self._print_out = workspace, print_out
        self._settings = read_settings(workspace).schedule
        self._flow_runs = FlowRunMonitor(deployments.deployment_name(workspace))
        self._lock = schedule_lock(workspace)
        self._busy_message = (
            f"`earmark schedule` is already running on {workspace.root}. Stop that first."
        )

        self._due = self._next_run()
        job = night_job(workspace, self._settings.flow)
        notifications.check_urls(read_settings(workspace).notify)
        if locks.is_held(self._lock):
            raise BusyError(self._busy_message)
        if not server.user_api_url():
            self._check_port()
        if job.config.crawl.labels and not job.config.crawl.nightly:
            print_err(
                "crawl.nightly is not set, so the crawl will stop growing at its limit. "
                "Set it to add new videos every night."
            )

    def serve(self) -> None:
        """Runs until interrupted. Raises if the server or the worker dies."""
        workspace, log = self._workspace, self._workspace.prefect_home / "worker.log"
        workspace.create()
        with locks.exclusive(self._lock, if_busy=self._busy_message), self._connect() as ui:
            self._flow_runs.mark_dead()
            if missed := self._flow_runs.skip_missed():
                print_err(
                    f"Runs skipped because they fell due while the schedule was stopped: {missed}."
                )
            deployments.deploy(workspace)
            try:
                with deployments.start_worker(workspace, log) as worker:
                    self._print_out(f"Prefect's UI is at {ui}")
                    if not server.user_api_url():
                        self._print_out(f"Its password is in {server.password_file(workspace)}")
                    self._print_next_run()
                    print_err("Ctrl-C stops the schedule.")
                    notifications.send_due(workspace)  # Of a night that a shutdown ended.
                    self._monitor(worker, log)
            except KeyboardInterrupt:
                NextRun.clear(workspace)
                raise
            except EarmarkError as error:
                today = clock.today(self._settings.timezone)
                notifications.send_schedule_stopped(workspace, today, str(error))
                raise
            finally:
                with suppress(httpx.HTTPError), _few_retries():  # Otherwise the next start does it.
                    self._flow_runs.mark_dead()

    @contextmanager
    def _connect(self) -> Iterator[str | None]:
        """Connect to the user's server, or to a new one. Yields the address of its UI."""
        workspace, port = self._workspace, self._settings.port
        workspace.prefect_home.mkdir(exist_ok=True)
        if server.user_api_url():
            with server.connected(workspace):
                yield get_current_settings().ui_url
            return
        with ExitStack() as stack:
            print_err("Starting Prefect")
            login = stack.enter_context(
                server.serving_with_password(workspace, port, server.ui_settings(workspace))
            )
            stack.enter_context(server.publish_api_url(workspace, login))
            stack.enter_context(server.connected(workspace))
            if not workspace.live_attempts():
                mark_dead_runs()
            deployments.delete_stale_deployments(workspace)
            yield login.api.removesuffix("/api")

    def _monitor(self, worker: subprocess.Popen[bytes], log: Path) -> None:
        was_reachable = True
        while worker.poll() is None:
            if self._due <= datetime.now(UTC):
                self._publish_next_run()
            try:
                with _few_retries():
                    for run in self._flow_runs.poll():
                        self._print_state(run)
                    mark_killed_jobs(self._workspace)
                was_reachable = True
            except httpx.HTTPError as error:
                if isinstance(error, httpx.ConnectError) and not server.user_api_url():
                    log = log.with_name("server.log")
                    raise EarmarkError(f"Prefect's server died. See {log}.") from None
                if was_reachable:
                    print_err("Prefect's server does not answer. Still trying.")
                was_reachable = False
            time.sleep(_POLL_S)
        raise EarmarkError(f"Prefect's worker died. See {log}.")

    def _print_state(self, run: FlowRun) -> None:
        if state := run.state:
            when = state.timestamp.astimezone(ZoneInfo(self._settings.timezone))
            detail = "" if state.is_running() else " ".join((state.message or "").split())
            self._print_out(f"{when:%Y-%m-%d %H:%M:%S} {run.name}: {state.name}. {detail}".rstrip())
            if state.is_crashed():
                notifications.send_due(self._workspace)
            if state.is_final():
                self._print_next_run()

    def _print_next_run(self) -> None:
        self._print_out(f"The {self._publish_next_run()}")

    def _publish_next_run(self) -> NextRun:
        self._due = self._next_run()
        next_run = NextRun(flow=self._settings.flow, at=self._due, timezone=self._settings.timezone)
        with suppress(OSError):  # A full disk must not stop the schedule.
            next_run.write(self._workspace)
        return next_run

    def _next_run(self) -> datetime:
        cron, timezone = self._settings.cron, self._settings.timezone
        with suppress(ValueError):
            for due in asyncio.run(CronSchedule(cron=cron, timezone=timezone).get_dates(n=1)):
                return due
        raise InputError(
            f'{self._workspace.settings_file}: schedule.cron "{cron}" names no time to run. Give '
            'minute, hour, day, month and weekday, such as "0 2 * * *" for 02:00 every night.'
        )

    def _check_port(self) -> None:
        port = self._settings.port
        try:
            socket.create_server(("127.0.0.1", port)).close()
        except OSError as error:
            is_forbidden = isinstance(error, PermissionError)
            reason = (
                "needs a permission that you lack"
                if is_forbidden
                else "is in use, perhaps by another schedule"
            )
            raise InputError(
                f"Port {port} {reason}. Choose another as schedule.port in "
                f"{self._workspace.settings_file}, or set PREFECT_API_URL to share a server."
            ) from None


@contextmanager
def _few_retries() -> Iterator[None]:
    """Prefect's client would otherwise keep trying a dead server for a minute."""
    with temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 2}):
        yield
