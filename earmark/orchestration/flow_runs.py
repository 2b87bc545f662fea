"""Prefect's flow runs: monitoring a work queue, and cleaning up after killed processes.

A process that is killed leaves its flow run and task runs in the state Running for good. Here they
are marked as Crashed.
"""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from prefect import get_run_logger
from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.client.schemas.objects import TERMINAL_STATES, FlowRun, StateType
from prefect.client.schemas.sorting import FlowRunSort
from prefect.states import Cancelled, Crashed

from earmark import sql
from earmark.workspace import WorkspaceDir, database

_UNFINISHED = {"state": {"type": {"any_": ["RUNNING", "PENDING", "CANCELLING"]}}}
_CRASH_MESSAGE = "Its process died."


def mark_dead_runs(**criteria: object) -> list[UUID]:
    """Mark as Crashed the unfinished runs that match a `FlowRunFilter`. None may be alive."""
    with get_client(sync_client=True) as client:
        run_filter = FlowRunFilter.model_validate({**_UNFINISHED, **criteria})
        dead = client.read_flow_runs(flow_run_filter=run_filter)
    _mark_crashed(dead)
    return [run.id for run in dead]


def mark_killed_jobs(workspace: WorkspaceDir) -> None:
    """Mark as Crashed the runs of this workspace's dead jobs, and no other workspace's."""
    # Read before and after the requests, so that a job that starts or ends meanwhile is live.
    live = workspace.live_attempts()
    with get_client(sync_client=True) as client:
        runs = client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(_UNFINISHED))
        # The server records tasks late, so one may appear after its flow run was marked.
        runs += client.read_flow_runs(
            flow_run_filter=FlowRunFilter.model_validate(
                {"state": {"type": {"any_": ["CRASHED"]}}}
            ),
            task_run_filter=TaskRunFilter.model_validate(_UNFINISHED),
        )
    live |= workspace.live_attempts()
    if not_live := [run for run in runs if _attempt_id(run) not in (None, *live)]:
        ours = set(database.query(workspace, sql.query("job_attempts"))["attempt"].to_pylist())
        _mark_crashed([run for run in not_live if _attempt_id(run) in ours])


class FlowRunMonitor:
    """Watches and tidies the flow runs of one work queue."""

    def __init__(self, queue: str) -> None:
        self._in_queue = {"work_queue_name": {"any_": [queue]}}
        self._since = datetime.now(UTC)
        self._seen_states: set[UUID] = set()

    def mark_dead(self) -> None:
        """Mark the runs that died as Crashed. Call this while there is no worker."""
        if dead := mark_dead_runs(**self._in_queue):
            mark_dead_runs(parent_flow_run_id={"any_": dead})

    def skip_missed(self) -> int:
        """Cancel and count the cron's overdue runs. Runs that a user requested are kept."""
        missed = {
            "tags": {"all_": ["auto-scheduled"]},
            "state": {"name": {"any_": ["Scheduled", "Late"]}},
            "expected_start_time": {"before_": datetime.now(UTC)},
        }
        skipped: set[UUID] = set()
        message = "Missed: `earmark schedule` was not running."
        with get_client(sync_client=True) as client:
            while page := {run.id for run in self._read(missed)} - skipped:
                for run_id in page:
                    client.set_flow_run_state(run_id, Cancelled(message=message), force=True)
                skipped |= page
        self._since = datetime.now(UTC)
        return len(skipped)

    def poll(self) -> Iterator[FlowRun]:
        """The runs that have started or ended since the last call."""
        running = {"state": {"type": {"any_": [StateType.RUNNING]}}}
        ended = {"state": {"type": {"any_": list(TERMINAL_STATES)}}}
        for run in [
            *self._read({**ended, "start_time": {"is_null_": False}}, FlowRunSort.END_TIME_DESC, 5),
            *self._read({**ended, "expected_start_time": {"after_": self._since}}, limit=5),
            *self._read(running),
        ]:
            state = run.state
            if state and state.timestamp >= self._since and state.id not in self._seen_states:
                self._seen_states.add(state.id)
                yield run

    def _read(
        self,
        criteria: dict[str, Any],
        sort: FlowRunSort = FlowRunSort.EXPECTED_START_TIME_DESC,
        limit: int | None = None,
    ) -> list[FlowRun]:
        run_filter = FlowRunFilter.model_validate({**self._in_queue, **criteria})
        with get_client(sync_client=True) as client:
            return client.read_flow_runs(flow_run_filter=run_filter, sort=sort, limit=limit)


def _attempt_id(run: FlowRun) -> object:
    job = run.parameters.get("job")
    return job.get("attempt") if isinstance(job, dict) else None


def _mark_crashed(runs: Sequence[FlowRun]) -> None:
    with get_client(sync_client=True) as client:
        for run in runs:
            if run.state and not run.state.is_final():
                client.set_flow_run_state(run.id, Crashed(message=_CRASH_MESSAGE), force=True)
            tasks = TaskRunFilter.model_validate({**_UNFINISHED, "flow_run_id": {"any_": [run.id]}})
            marked: set[UUID] = set()
            while page := {t.id for t in client.read_task_runs(task_run_filter=tasks)} - marked:
                for task_id in page:
                    client.set_task_run_state(task_id, Crashed(message=_CRASH_MESSAGE), force=True)
                marked |= page


@contextmanager
def logging_to_flow_run() -> Iterator[None]:
    """Copy earmark's log to the current flow run's, from any thread."""
    log, run_log = logging.getLogger("earmark"), get_run_logger()

    class ToFlowRun(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            run_log.log(record.levelno, record.getMessage())

    handler = ToFlowRun()
    log.setLevel(logging.INFO)
    log.propagate = False
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
