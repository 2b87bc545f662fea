"""Checks of the machine, the settings, the jobs and the workspace. Each fault has its fix."""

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
from earmark.audio.decode import require_ffmpeg
from earmark.errors import INSTALL_DASK, EarmarkError
from earmark.nn import devices
from earmark.progress import counted
from earmark.redaction import redacted
from earmark.sources import health
from earmark.sources.access import Access
from earmark.upkeep import history
from earmark.upkeep.missing import missing_files
from earmark.workspace import Workspace, clock, database
from earmark.workspace.disk import Room, free_bytes
from earmark.workspace.settings import Settings
from earmark.workspace.settings_file import read_settings
from earmark.workspace.store import DamagedFile

_STALE_DAYS = 90  # When yt-dlp itself starts to warn.
_UPGRADE = "Run `pip install --upgrade 'yt-dlp[default,deno]'`."
_TRAINING_BYTES = 200e6


@dataclass(frozen=True)
class Finding:
    subject: str
    verdict: Literal["ok", "warning", "problem"]  # Only a problem would stop work.
    detail: str


def examine(workspace: Workspace) -> Iterator[Finding]:
    try:
        settings = read_settings(workspace)
        path = workspace.settings_file
        yield Finding("settings", "ok", str(path) if path.exists() else "the defaults")
    except EarmarkError as error:
        settings = Settings()
        yield Finding("settings", "problem", f"{error}\nMend that line, or delete it.")
    yield _ffmpeg()
    yield _yt_dlp()
    yield _javascript(settings)
    yield _access(workspace, settings)
    yield _disk(workspace, settings)
    yield _device(settings)
    if settings.machine.dask:
        yield _dask()
    try:
        workspace.store.check_files()
        yield from _stopped_jobs(workspace)
        faults = list(_faults(workspace))
    except DamagedFile as error:
        faults = [Finding("workspace", "problem", str(error))]
    except duckdb.Error as error:
        cause = str(error).partition("\n")[0]
        faults = [Finding("workspace", "problem", f"{cause}\nRestore that file from a backup.")]
    state = "consistent" if workspace.exists else "not made yet"
    yield from faults or [Finding("workspace", "ok", f"{workspace.root} is {state}")]


def _ffmpeg() -> Finding:
    try:
        require_ffmpeg()
    except EarmarkError as error:
        return Finding("ffmpeg", "problem", str(error))
    return Finding("ffmpeg", "ok", str(shutil.which("ffmpeg")))


def _yt_dlp() -> Finding:
    version, released = health.release()
    days = (clock.now().date() - released).days
    age = counted(days, "day[s] old")
    if days > _STALE_DAYS:
        detail = f"{version} is {age}, and YouTube breaks old releases. {_UPGRADE}"
        return Finding("yt-dlp", "warning", detail)
    return Finding("yt-dlp", "ok", f"{version}, {age}")


def _javascript(settings: Settings) -> Finding:
    if runtime := health.javascript_runtime():
        return Finding("JavaScript", "ok", runtime)
    detail = f"yt-dlp finds no recent Deno, which it needs for YouTube. {_UPGRADE}"
    is_needed = settings.crawl.source == "youtube"
    return Finding("JavaScript", "problem" if is_needed else "warning", detail)


def _access(workspace: Workspace, settings: Settings) -> Finding:
    try:
        access = Access.of(workspace, settings.fetch)
    except EarmarkError as error:
        return Finding("cookies", "problem", f"{error}\nMend it, or unset it in earmark.toml.")
    if settings.fetch.cookies is None:
        return Finding("cookies", "ok", "none are set")
    expiries = [float(cookie.split("\t")[4] or 0) for cookie in access.cookies]
    if fresh := sum(not expiry or expiry > clock.now().timestamp() for expiry in expiries):
        return Finding("cookies", "ok", f"{fresh} in {settings.fetch.cookies}")
    detail = f"{settings.fetch.cookies} holds no current cookie. Export them again."
    return Finding("cookies", "warning", detail)


def _disk(workspace: Workspace, settings: Settings) -> Finding:
    nearest = next(path for path in (workspace.root, *workspace.root.parents) if path.exists())
    if not os.access(nearest, os.W_OK):
        return Finding("disk", "problem", f"{nearest} is not writable. Choose another with -w.")
    room = Room(workspace, settings.machine)
    if room.bytes < _TRAINING_BYTES:
        left = f"Only {decimal(int(max(room.bytes, 0)))} are left before {room.limit}."
        fix = "Run `earmark gc`, or change that setting."
        return Finding("disk", "warning" if room.bytes > 0 else "problem", f"{left} {fix}")
    free = decimal(free_bytes(workspace))
    return Finding(
        "disk", "ok", f"{free} free, of which earmark may use {decimal(int(room.bytes))}"
    )


def _device(settings: Settings) -> Finding:
    try:
        return Finding("device", "ok", devices.choose(settings.machine.device).type)
    except devices.DeviceUnavailable as error:
        return Finding("device", "problem", f"machine.device: {error}")


def _dask() -> Finding:
    if not find_spec("prefect_dask"):
        return Finding("Dask", "problem", INSTALL_DASK)
    return Finding("Dask", "ok", "prefect-dask is installed. The scheduler was not contacted")


def _stopped_jobs(workspace: Workspace) -> Iterator[Finding]:
    with database.lookups(workspace, history.LOOKUPS) as ask:
        stopped = [record for record in history.standing_by(workspace, ask) if record.is_unfinished]
        refused = history.refused_pipeline(workspace, ask)
    for record in filter(None, [*stopped, refused]):
        ending = "failed" if record.status == "failed" else f"was {record.status}"
        cause = redacted(record.error or "").splitlines()[:1]
        fix = "Run `earmark retry`." if record.is_unfinished else "Mend this, and run it again:"
        lines = [f"{record}, of {record.job.night}, {ending}. {fix}", *cause]
        yield Finding("jobs", "warning", "\n".join(lines))


def _faults(workspace: Workspace) -> Iterator[Finding]:
    for missing in missing_files(workspace):
        detail = f"{missing} {missing.fix}"
        yield Finding("workspace", "problem" if missing.is_fatal else "warning", detail)
    # Each check names, in its column `name`, the version that is at fault.
    for check in sql.folder("checks").values():
        if names := sorted({row["name"] for row in database.rows(workspace, check)}):
            fix = f"Run `earmark remove {shlex.quote(names[0])}`, and make it again."
            detail = f"{sql.summary(check).rstrip('.')}: {', '.join(names)}. {fix}"
            yield Finding("workspace", "problem", detail)
