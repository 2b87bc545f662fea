"""One night: the job that earmark.toml asks for, whether cron or `earmark schedule` starts it.

Nobody watches a night. So it follows changed settings by itself, is recorded however it ends, and
sends word if it fails.
"""

import logging
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, replace
from datetime import date, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from pydantic import BaseModel

from earmark.errors import BusyError, InputError
from earmark.orchestration import history, notifications
from earmark.orchestration.flow import flow_named, request_of, scheduled_job
from earmark.orchestration.jobs import Job, status_after
from earmark.orchestration.notifications import Outcome
from earmark.redaction import redact
from earmark.workspace import WorkspaceDir, clock, filesystem
from earmark.workspace.keys import canonical_json
from earmark.workspace.settings import JobConfig, ScheduleSettings
from earmark.workspace.settings_file import read_settings, salvage_section

log = logging.getLogger(__name__)


class NextRun(BaseModel):
    """What `earmark schedule` will run next, for `status`. Only a schedule that dies leaves it."""

    flow: str
    at: datetime
    timezone: str

    def __str__(self) -> str:
        local = self.at.astimezone(ZoneInfo(self.timezone))
        return f"next {self.flow} is at {local:%Y-%m-%d %H:%M} ({self.timezone})"

    def write(self, workspace: WorkspaceDir) -> None:
        with filesystem.atomic_write(self._file(workspace)) as tmp:
            tmp.write_text(self.model_dump_json())

    @classmethod
    def read(cls, workspace: WorkspaceDir) -> "NextRun | None":
        with suppress(FileNotFoundError):
            return cls.model_validate_json(cls._file(workspace).read_text())
        return None

    @classmethod
    def clear(cls, workspace: WorkspaceDir) -> None:
        cls._file(workspace).unlink(missing_ok=True)

    @staticmethod
    def _file(workspace: WorkspaceDir) -> Path:
        return workspace.prefect_home / "next-run.json"


def schedule_lock(workspace: WorkspaceDir) -> Path:
    """Held for as long as `earmark schedule` runs."""
    return workspace.locks / "schedule"


def night_job(workspace: WorkspaceDir, flow: str, *, replace_any: bool = False) -> Job:
    """Tonight's job, which gives changed settings new versions under the same names.

    Only `replace_any` lets it take a name that holds other work, such as an import.
    """
    job = scheduled_job(workspace, flow)
    if not replace_any:
        request_of(job).check_new_versions(workspace, job.config)
    return replace(job, replace=True)


@contextmanager
def tonight(
    workspace: WorkspaceDir, flow: str, *, replace_any: bool = False, job_id: str | None = None
) -> Iterator[Job]:
    """Yield the night's job, for the block to launch. A known `job_id` gives that job again.

    Raises `BusyError` if another night is still running.
    """
    if not workspace.settings_file.exists():  # Then nothing is scheduled, and no one can be told.
        job = night_job(workspace, flow, replace_any=replace_any)
        yield replace(job, id=job_id or job.id)
        return
    workspace.create()
    job = _stand_in_job(workspace, flow)
    with _only_night(workspace, job.night):
        notifications.send_due(workspace, before=job.night)  # A killed night sent nothing itself.
        has_job = False
        try:
            if known := job_id and _job_to_finish(workspace, job_id):
                job = known
            else:
                job = night_job(workspace, flow, replace_any=replace_any)
                job = replace(job, id=job_id or job.id)
                if changes := changed_settings(job):
                    log.info("%s", describe_changes(changes))
            has_job = True
            yield job
        except Exception as error:
            # `retry` leaves a refused job alone, as it must the stand-in.
            cause = error if has_job else InputError(status_after(error)[1])
            _record_failure(job, cause)
            notifications.send_due(workspace, latest=Outcome(job.night, *status_after(cause)))
            with suppress(Exception):
                request_of(job).after_failed_night(workspace)
            raise
        _record_success(job)
        notifications.send_due(workspace)


@contextmanager
def _only_night(workspace: WorkspaceDir, today: date) -> Iterator[None]:
    """Unlike a lease, a file lock outlasts a laptop's sleep, and ends with a killed process."""
    busy = "An earlier night is still running in this workspace, so this one is skipped."
    with ExitStack() as stack:
        try:
            stack.enter_context(workspace.lock("night", if_busy=busy))
        except BusyError:
            notifications.send_if_overdue(workspace, today)
            raise
        yield


def changed_settings(job: Job) -> dict[str, str]:
    """How each setting, such as "train.epochs", differs from the last successful night's."""
    nights = history.nights(job.workspace)
    done = [x.job for x in nights if x.status == "done" and x.job.flow == job.flow]
    before, now = (each.config.model_dump() for each in (done[-1] if done else job, job))
    return {
        f"{section}.{key}": redact(_describe_change(before[section].get(key), value))
        for section in request_of(job).settings
        for key, value in now[section].items()
        if value != before[section].get(key)
    }


def describe_changes(changes: Mapping[str, str]) -> str:
    heading = "earmark.toml has changed since the last successful night. Earlier versions are kept."
    return "\n".join([heading, *(f"  {key}: {change}" for key, change in changes.items())])


def _describe_change(old: object, new: object) -> str:
    def shown(value: object) -> str:
        if isinstance(value, float):
            return f"{value:g}"
        return "unset" if value is None else canonical_json(value)

    if isinstance(old, tuple) and isinstance(new, tuple):
        added = [f"added {shown(each)}" for each in new if each not in old]
        removed = [f"removed {shown(each)}" for each in old if each not in new]
        return ", ".join([*added, *removed]) or "in another order"
    return f"from {shown(old)} to {shown(new)}"


def _stand_in_job(workspace: WorkspaceDir, flow: str) -> Job:
    """What is recorded of a night whose settings give no job."""
    config = JobConfig()
    with suppress(InputError, OSError):
        config = read_settings(workspace).job_config
    arguments = asdict(flow_named(flow).request_type.scheduled(config))
    night = clock.today(salvage_section(workspace, ScheduleSettings).timezone)
    return Job(workspace, flow, arguments, config, night)


def _job_to_finish(workspace: WorkspaceDir, job_id: str) -> Job | None:
    """As with `retry`, an old night must not put its settings in place of newer work's."""
    if not (job := Job.find(workspace, job_id)):
        return None
    current = (each.job for each in history.current_jobs(workspace) if each.job.id == job_id)
    return next(current, replace(job, replace=False))


def _record_failure(job: Job, error: Exception) -> None:
    """A job that fails in its dry run has recorded nothing. On a full disk, neither can this."""
    with suppress(Exception):
        if not Job.find(job.workspace, job.id):
            with job.running():
                raise error


def _record_success(job: Job) -> None:
    """A job with nothing to do has recorded nothing. One such record for each date is enough."""
    last = history.nights(job.workspace)[-1:]
    is_recorded = [(each.job.night, each.status) for each in last] == [(job.night, "done")]
    if not (is_recorded or Job.find(job.workspace, job.id)):
        with job.running():
            pass
