"""A job is one invocation of a flow. Its record is what `status` shows and `retry` finishes."""

import dataclasses
import json
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import date
from typing import Any
from uuid import uuid4

from earmark import sql
from earmark.errors import (
    AccessError,
    BlockedError,
    BusyError,
    EarmarkError,
    InputError,
    as_user_error,
)
from earmark.redaction import redact
from earmark.workspace import clock, database, locks
from earmark.workspace.directory import WorkspaceDir
from earmark.workspace.disk import DiskBudget, require_space
from earmark.workspace.keys import canonical_json
from earmark.workspace.schemas.jobs import JobEvent, JobFileConfig, JobStatus, StageEvent
from earmark.workspace.settings import JobConfig, Settings
from earmark.workspace.settings_file import read_settings

# Superseded table files are kept for a day, since a client of `sql --views` may still read them.
_KEEP_SUPERSEDED_S = 24 * 3600
_RECORD_BYTES = 1e6


class StaleOutput(BaseException):
    """A dry run reached a stage whose output is not up to date. That is no failure."""

    stage: str | None = None


class StaleInputError(EarmarkError):
    """An earlier stage's output is out of date, as when new audio arrives. The flow restarts."""


def _short_id() -> str:
    return uuid4().hex[:12]


@dataclass(frozen=True)
class Job:
    workspace: WorkspaceDir
    flow: str
    arguments: Mapping[str, Any]
    config: JobConfig
    night: date
    replace: bool = False  # Whether an existing name may get a version with other parameters.
    id: str = field(default_factory=_short_id)
    attempt: str = field(default_factory=_short_id)
    dry_run: bool = False
    uses_prefect: bool = False  # Otherwise its tasks are called as plain functions.
    file_config: JobConfig | None = None  # earmark.toml's, when the job was created.
    settings: Settings | None = None  # earmark.toml as this attempt found it at its start.

    @classmethod
    def new(
        cls,
        workspace: WorkspaceDir,
        flow: str,
        config: JobConfig | None = None,
        *,
        replace: bool = False,
        **arguments: Any,
    ) -> "Job":
        settings = read_settings(workspace)
        night = clock.today(settings.schedule.timezone)
        config = (config or settings.job_config).with_model_path(workspace.root)
        return cls(
            workspace, flow, arguments, config, night, replace, file_config=settings.job_config
        )

    @classmethod
    def from_row(cls, workspace: WorkspaceDir, row: Mapping[str, Any]) -> "Job":
        """The job that a row of the `jobs` view records, ready for a new attempt."""
        arguments = json.loads(row["arguments"])
        config = JobConfig.model_validate_json(row["settings"])
        flow, night = row["flow"], row["night"]
        return cls(workspace, flow, arguments, config, night, row["may_replace"], id=row["job"])

    @classmethod
    def find(cls, workspace: WorkspaceDir, job_id: str) -> "Job | None":
        rows = database.rows(workspace, sql.query("job_record"), job=job_id)
        return cls.from_row(workspace, rows[0]) if rows else None

    @property
    def runtime_settings(self) -> Settings:
        """For settings that do not affect results, such as workers. They are never recorded."""
        return self.settings or read_settings(self.workspace)

    def with_settings(self) -> "Job":
        """Read earmark.toml once, so that later edits cannot affect this attempt."""
        return dataclasses.replace(self, settings=self.runtime_settings)

    def disk_budget(self) -> DiskBudget:
        return DiskBudget(self.workspace, self.runtime_settings.machine)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Record the job's start and end. A lock, held meanwhile, shows that it is still alive."""
        self.workspace.create()
        store, started_at = self.workspace.store, clock.now()
        arguments, config = canonical_json(self.arguments), self.config.model_dump_json()
        request = (self.flow, arguments, config, self.night, self.replace)

        def record(status: JobStatus, error: str | None) -> None:
            event = JobEvent(self.id, self.attempt, *request, started_at, status, error)
            store.append("jobs", {"jobs": [event]})

        store.make_locks()
        with suppress(BusyError):
            store.sweep(lambda path: path.unlink(), _KEEP_SUPERSEDED_S)
        if self.file_config:
            require_space(self.workspace, _RECORD_BYTES, "run this command again")
            row = JobFileConfig(self.id, self.file_config.model_dump_json())
            store.append("file_plans", {"file_plans": [row]})
        attempt_lock = self.workspace.locks / "attempts" / self.attempt
        cache_lock = self.workspace.locks / "cache"
        try:
            # The cache lock comes first, or `gc` could delete the attempt's lock file.
            with locks.shared(cache_lock), locks.exclusive(attempt_lock), _recorded(record):
                yield
        finally:
            attempt_lock.unlink(missing_ok=True)

    @contextmanager
    def stage(self, name: str, dataset: str) -> Iterator[None]:
        """Record a stage. Only enter one that has work to do: a dry run ends here."""
        if self.dry_run:
            raise StaleOutput
        started_at, start = clock.now(), time.monotonic()

        def record(status: JobStatus, error: str | None) -> None:
            seconds = None if status == "running" else time.monotonic() - start
            event = StageEvent(
                self.id, self.attempt, name, dataset, started_at, status, seconds, error
            )
            self.workspace.store.append("stages", {"stages": [event]})

        with _recorded(record):
            yield


@contextmanager
def _recorded(record: Callable[[JobStatus, str | None], None]) -> Iterator[None]:
    record("running", None)
    try:
        yield
    except BaseException as error:
        # On a full disk this row cannot be written either, and the work shows as interrupted.
        with suppress(OSError):
            record(*status_after(error))
        raise
    record("done", None)


def status_after(error: BaseException) -> tuple[JobStatus, str | None]:
    if not isinstance(error, Exception):
        return "interrupted", None
    message = redact(str(as_user_error(error) or f"{type(error).__name__}: {error}"))
    if isinstance(error, BlockedError):
        return "blocked", message
    is_refused = isinstance(error, InputError) and not isinstance(error, AccessError)
    return "refused" if is_refused else "failed", message
