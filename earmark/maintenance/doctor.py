"""`earmark doctor`: health checks of the machine, the settings, the jobs and the workspace."""

import os
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Literal

import duckdb
from rich.filesize import decimal

from earmark import sql
from earmark.audio.ffmpeg_process import require_ffmpeg
from earmark.errors import INSTALL_DASK_HINT, EarmarkError
from earmark.maintenance.missing_files import find_missing
from earmark.nn import devices
from earmark.orchestration import history, notifications
from earmark.progress import pluralise
from earmark.redaction import redact
from earmark.sources import client
from earmark.sources.credentials import Credentials
from earmark.workspace import WorkspaceDir, clock, database
from earmark.workspace.disk import DiskBudget, free_bytes
from earmark.workspace.settings import Settings
from earmark.workspace.settings_file import read_settings
from earmark.workspace.store import DamagedFileError

_STALE_DAYS = 90  # When yt-dlp itself starts to warn.
_UPGRADE_HINT = "Run `pip install --upgrade 'yt-dlp[default,deno]'`."
_MIN_FREE_BYTES = 200e6  # About what training needs.


@dataclass(frozen=True)
class Diagnostic:
    """The result of one check. Unless it is "ok", `detail` also says how to fix it."""

    subject: str
    level: Literal["ok", "warning", "problem"]  # Only a problem would stop work.
    detail: str


def run_checks(workspace: WorkspaceDir, send_message: bool = False) -> Iterator[Diagnostic]:
    """Only `send_message`, which tries notify.urls, uses the network."""
    try:
        settings = read_settings(workspace)
        path = workspace.settings_file
        yield Diagnostic("settings", "ok", str(path) if path.exists() else "the defaults")
    except EarmarkError as error:
        settings = Settings()
        yield Diagnostic("settings", "problem", f"{error}\nFix that line, or delete it.")
    yield _check_ffmpeg()
    yield _check_yt_dlp()
    yield _check_javascript(settings)
    yield _check_cookies(workspace, settings)
    yield _check_disk(workspace, settings)
    yield _check_device(settings)
    if settings.notify.urls or send_message:
        yield _check_notify(workspace, settings, send_message)
    if settings.machine.dask:
        yield _check_dask()
    try:
        workspace.store.check_files()
        yield from _check_jobs(workspace)
        problems = list(_check_consistency(workspace))
    except DamagedFileError as error:
        problems = [Diagnostic("workspace", "problem", str(error))]
    except duckdb.Error as error:
        cause = str(error).partition("\n")[0]
        problems = [
            Diagnostic("workspace", "problem", f"{cause}\nRestore that file from a backup.")
        ]
    state = "consistent" if workspace.exists else "not made yet"
    yield from problems or [Diagnostic("workspace", "ok", f"{workspace.root} is {state}")]


def _check_ffmpeg() -> Diagnostic:
    try:
        require_ffmpeg()
    except EarmarkError as error:
        return Diagnostic("ffmpeg", "problem", str(error))
    return Diagnostic("ffmpeg", "ok", str(shutil.which("ffmpeg")))


def _check_yt_dlp() -> Diagnostic:
    version, released = client.yt_dlp_release()
    days = (clock.now().date() - released).days
    age = pluralise(days, "day[s] old")
    if days > _STALE_DAYS:
        detail = f"{version} is {age}, and YouTube breaks old releases. {_UPGRADE_HINT}"
        return Diagnostic("yt-dlp", "warning", detail)
    return Diagnostic("yt-dlp", "ok", f"{version}, {age}")


def _check_javascript(settings: Settings) -> Diagnostic:
    if runtime := client.javascript_runtime():
        return Diagnostic("JavaScript", "ok", runtime)
    detail = f"yt-dlp finds no recent Deno, which it needs for YouTube. {_UPGRADE_HINT}"
    is_needed = "youtube" in settings.crawl.sources
    return Diagnostic("JavaScript", "problem" if is_needed else "warning", detail)


def _check_cookies(workspace: WorkspaceDir, settings: Settings) -> Diagnostic:
    try:
        access = Credentials.load(workspace, settings.fetch)
    except EarmarkError as error:
        return Diagnostic("cookies", "problem", f"{error}\nFix it, or unset it in earmark.toml.")
    if settings.fetch.cookies is None:
        return Diagnostic("cookies", "ok", "none are set")
    expiries = [float(cookie.split("\t")[4] or 0) for cookie in access.cookies]
    if n_valid := sum(not expiry or expiry > clock.now().timestamp() for expiry in expiries):
        return Diagnostic("cookies", "ok", f"{n_valid} in {settings.fetch.cookies}")
    detail = f"{settings.fetch.cookies} holds no current cookie. Export them again."
    return Diagnostic("cookies", "warning", detail)


def _check_disk(workspace: WorkspaceDir, settings: Settings) -> Diagnostic:
    nearest = next(path for path in (workspace.root, *workspace.root.parents) if path.exists())
    if not os.access(nearest, os.W_OK):
        return Diagnostic("disk", "problem", f"{nearest} is not writable. Choose another with -w.")
    budget = DiskBudget(workspace, settings.machine)
    if budget.bytes < _MIN_FREE_BYTES:
        left = f"Only {decimal(int(max(budget.bytes, 0)))} are left before {budget.limit}."
        fix = "Run `earmark gc`, or change that setting."
        return Diagnostic("disk", "warning" if budget.bytes > 0 else "problem", f"{left} {fix}")
    free = decimal(free_bytes(workspace))
    return Diagnostic(
        "disk", "ok", f"{free} free, of which earmark may use {decimal(int(budget.bytes))}"
    )


def _check_device(settings: Settings) -> Diagnostic:
    faults = map(devices.fault_of, devices.gpus()) if settings.machine.device == "auto" else ()
    if fault := next(filter(None, faults), None):
        return Diagnostic("device", "warning", f"{fault} Until then, models run on the CPU.")
    try:
        return Diagnostic("device", "ok", devices.choose(settings.machine.device).type)
    except devices.DeviceUnavailableError as error:
        return Diagnostic("device", "problem", f"machine.device: {error}")


def _check_notify(workspace: WorkspaceDir, settings: Settings, send_message: bool) -> Diagnostic:
    notify, urls = settings.notify, pluralise(len(settings.notify.urls), "URL[s]")
    try:
        notifications.check_urls(notify)
    except EarmarkError as error:
        return Diagnostic("notify", "problem", str(error))
    if not send_message:
        return Diagnostic("notify", "ok", f"{urls}. `earmark doctor --notify` sends a test message")
    if not notify.urls:
        return Diagnostic("notify", "problem", "No notification URL is set. Set notify.urls.")
    n_sent = notifications.send(
        workspace, notify, "a test", "If a night fails, its notification will come here."
    )
    detail = f"a test message reached {n_sent} of {urls}"
    if n_sent < len(notify.urls):
        return Diagnostic("notify", "problem", f"{detail}. Check the address and the password.")
    return Diagnostic("notify", "ok", detail)


def _check_dask() -> Diagnostic:
    if not find_spec("prefect_dask"):
        return Diagnostic("Dask", "problem", INSTALL_DASK_HINT)
    return Diagnostic("Dask", "ok", "prefect-dask is installed. The scheduler was not contacted")


def _check_jobs(workspace: WorkspaceDir) -> Iterator[Diagnostic]:
    with database.query_runner(workspace) as lookup:
        stopped = [
            record
            for record in history.current_jobs_from(workspace, lookup)
            if record.is_unfinished
        ]
        invalid = history.last_refusal(history.nights_from(workspace, lookup))
    for record in filter(None, [*stopped, invalid]):
        outcome = "failed" if record.status == "failed" else f"was {record.status}"
        cause = redact(record.error or "").splitlines()[:1]
        fix = "Run `earmark retry`." if record.is_unfinished else "Fix this, and run it again:"
        lines = [f"{record}, of {record.job.night}, {outcome}. {fix}", *cause]
        yield Diagnostic("jobs", "warning", "\n".join(lines))


def _check_consistency(workspace: WorkspaceDir) -> Iterator[Diagnostic]:
    for missing in find_missing(workspace):
        detail = f"{missing} {missing.fix}"
        yield Diagnostic("workspace", "problem" if missing.is_fatal else "warning", detail)
    # Each check names, in its column `name`, the version that is at fault.
    for check in sql.folder("checks").values():
        if names := sorted({row["name"] for row in database.rows(workspace, check)}):
            fix = f"Run `earmark remove {shlex.quote(names[0])}`, and make it again."
            detail = f"{sql.summary(check).rstrip('.')}: {', '.join(names)}. {fix}"
            yield Diagnostic("workspace", "problem", detail)
