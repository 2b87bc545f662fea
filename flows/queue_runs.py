"""Prefect's record of a workspace's scheduled runs: following it, and setting it right."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import TERMINAL_STATES, FlowRun, StateType
from prefect.client.schemas.sorting import FlowRunSort
from prefect.states import Cancelled

from earmark.flows.dead_runs import mark_dead_runs


class Runs:
    """The runs of one work queue."""

    def __init__(self, queue: str) -> None:
        self._in_queue = {"work_queue_name": {"any_": [queue]}}
        self._since = datetime.now(UTC)
        self._told: set[UUID] = set()

    def mark_dead(self) -> None:
        """Free the concurrency slot of a run that died. Call this while there is no worker."""
        if dead := mark_dead_runs(**self._in_queue):
            mark_dead_runs(parent_flow_run_id={"any_": dead})

    def skip_missed(self) -> int:
        """Cancel what the cron asked for while there was no worker. A user's own requests stay."""
        missed = {
            "tags": {"all_": ["auto-scheduled"]},
            "state": {"name": {"any_": ["Scheduled", "Late"]}},
            "expected_start_time": {"before_": datetime.now(UTC)},
        }
        skipped: set[UUID] = set()
        why = "Missed: `earmark schedule` was not running."
        with get_client(sync_client=True) as client:
            while page := {run.id for run in self._read(missed)} - skipped:
                for run_id in page:
                    client.set_flow_run_state(run_id, Cancelled(message=why), force=True)
                skipped |= page
        self._since = datetime.now(UTC)
        return len(skipped)

    def news(self) -> Iterator[FlowRun]:
        """The runs that have started or ended since the last call."""
        running = {"state": {"type": {"any_": [StateType.RUNNING]}}}
        ended = {"state": {"type": {"any_": list(TERMINAL_STATES)}}}
        for run in [
            *self._read({**ended, "start_time": {"is_null_": False}}, FlowRunSort.END_TIME_DESC, 5),
            *self._read({**ended, "expected_start_time": {"after_": self._since}}, limit=5),
            *self._read(running),
        ]:
            if run.state and run.state.timestamp >= self._since and run.state.id not in self._told:
                self._told.add(run.state.id)
                yield run

    def _read(
        self,
        criteria: dict[str, Any],
        sort: FlowRunSort = FlowRunSort.EXPECTED_START_TIME_DESC,
        limit: int | None = None,
    ) -> list[FlowRun]:
        which = FlowRunFilter.model_validate({**self._in_queue, **criteria})
        with get_client(sync_client=True) as client:
            return client.read_flow_runs(flow_run_filter=which, sort=sort, limit=limit)
