"""A job is one invocation of a flow. Its record is what `status` shows and `retry` finishes."""

import dataclasses
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import date
from typing import Any
from uuid import uuid4

from earmark.errors import AccessError, BlockedError, BusyError, InputError, explained
from earmark.redaction import redacted
from earmark.workspace import clock, locks
from earmark.workspace.disk import Room, require_space
from earmark.workspace.folder import Workspace
from earmark.workspace.keys import canonical
from earmark.workspace.rows.jobs import FilePlan, JobEvent, StageEvent, Status
from earmark.workspace.settings import Plan, Settings
from earmark.workspace.settings_file import read_settings

# Long enough for a DuckDB client that was given `sql --views` to finish its day's work.
_KEEP_SUPERSEDED_S = 24 * 3600
_RECORD_BYTES = 1e6


class WorkAhead(Exception):
    """A rehearsal reached a stage that has something to do."""


def _short_id() -> str:
    return uuid4().hex[:12]


@dataclass(frozen=True)
class Job:
    workspace: Workspace
    flow: str
    arguments: Mapping[str, Any]
    plan: Plan
    night: date
    replace: bool = False  # Whether a name may take on another recipe.
    id: str = field(default_factory=_short_id)
    attempt: str = field(default_factory=_short_id)
    rehearsal: bool = False
    file_plan: Plan | None = None  # earmark.toml's, when the job is first asked for.
    settings: Settings | None = None  # earmark.toml as this attempt found it at its start.

    @classmethod
    def new(
        cls,
        workspace: Workspace,
        flow: str,
        plan: Plan | None = None,
        *,
        replace: bool = False,
        **arguments: Any,
    ) -> "Job":
        settings = read_settings(workspace)
        night = clock.today(settings.schedule.timezone)
        plan = plan or settings.plan
        return cls(workspace, flow, arguments, plan, night, replace, file_plan=settings.plan)

    @property
    def fresh(self) -> Settings:
        """For the settings that do not shape results. They are never part of the record."""
        return self.settings or read_settings(self.workspace)

    def with_settings(self) -> "Job":
        """Read earmark.toml once, so that nothing saved there later can stop this attempt."""
        return dataclasses.replace(self, settings=self.fresh)

    def room(self) -> Room:
        return Room(self.workspace, self.fresh.machine)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Record the job. Its lock tells readers that "running" is still true."""
        self.workspace.create()
        store, started_at = self.workspace.store, clock.now()
        arguments, plan = canonical(self.arguments), self.plan.model_dump_json()
        request = (self.flow, arguments, plan, self.night, self.replace)

        def record(status: Status, error: str | None) -> None:
            event = JobEvent(self.id, self.attempt, *request, started_at, status, error)
            store.append("jobs", {"jobs": [event]})

        store.make_locks()
        with suppress(BusyError):
            store.sweep(lambda path: path.unlink(), _KEEP_SUPERSEDED_S)
        if self.file_plan:
            require_space(self.workspace, _RECORD_BYTES, "run this command again")
            noted = FilePlan(self.id, self.file_plan.model_dump_json())
            store.append("file_plans", {"file_plans": [noted]})
        alive = self.workspace.locks / "attempts" / self.attempt
        try:
            with (
                locks.shared(self.workspace.locks / "cache"),  # First: it holds `gc` off the next.
                locks.exclusive(alive),
                _recorded(record),
            ):
                yield
        finally:
            alive.unlink(missing_ok=True)

    @contextmanager
    def stage(self, name: str, dataset: str) -> Iterator[None]:
        """Record a stage. Only enter one that has work to do: a rehearsal ends here."""
        if self.rehearsal:
            raise WorkAhead
        started_at, start = clock.now(), time.monotonic()

        def record(status: Status, error: str | None) -> None:
            seconds = None if status == "running" else time.monotonic() - start
            event = StageEvent(
                self.id, self.attempt, name, dataset, started_at, status, seconds, error
            )
            self.workspace.store.append("stages", {"stages": [event]})

        with _recorded(record):
            yield


@contextmanager
def _recorded(record: Callable[[Status, str | None], None]) -> Iterator[None]:
    record("running", None)
    try:
        yield
    except BaseException as error:
        # On a full disk this row cannot be written either, and the work shows as interrupted.
        with suppress(OSError):
            record(*_ending(error))
        raise
    record("done", None)


def _ending(error: BaseException) -> tuple[Status, str | None]:
    if not isinstance(error, Exception):
        return "interrupted", None
    message = redacted(str(explained(error) or f"{type(error).__name__}: {error}"))
    if isinstance(error, BlockedError):
        return "blocked", message
    is_refused = isinstance(error, InputError) and not isinstance(error, AccessError)
    return "refused" if is_refused else "failed", message
