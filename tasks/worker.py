"""What runs on a cluster's worker, around each shard."""

import os
import pickle
import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from distributed import Worker, WorkerPlugin, get_worker
from distributed.core import Status

from earmark.errors import CacheDeletedError, EarmarkError, PassingError, explained
from earmark.tasks.build import BUILD

_REPORT_EVERY_S = 1
_LEAVING = (Status.closing, Status.closed)  # As when it has lost its scheduler.


class Errand:
    """A shard on its way. Its call stays packed until the worker is known to be fit for it."""

    def __init__(
        self, call: bytes, landmark: Path, reads: Sequence[Path], topic: str, index: int
    ) -> None:
        self.call, self.landmark, self.reads = call, landmark, reads
        self.topic, self.index, self.build = topic, index, BUILD


class Reporting(WorkerPlugin):
    """Whether a worker, present or yet to join, tells Prefect's server of its tasks."""

    def __init__(self, is_on: bool) -> None:
        self.is_on = is_on

    def setup(self, worker: Worker) -> None:
        from prefect.events.clients import NullEventsClient
        from prefect.events.worker import EventsWorker

        EventsWorker.set_client_override(None if self.is_on else NullEventsClient)


def perform(errand: Errand) -> object:
    """Each worker is checked here too, since one may join at any time."""
    me, host = get_worker(), socket.gethostname()
    if fault := build_fault(BUILD, errand.build) or workspace_fault(errand.landmark):
        raise EarmarkError(f"The worker on {host} {fault}")
    if unseen := next((file for file in errand.reads if not os.access(file, os.R_OK)), None):
        raise EarmarkError(
            f"The worker on {host} cannot read {unseen}. Imported audio must be on the shared "
            "file system too, at the same path."
        )
    task, arguments = pickle.loads(errand.call)
    meter = _Meter(me, errand)
    try:
        result = task.fn(*arguments, meter.advance)
    except Exception as error:
        if isinstance(error, PassingError | CacheDeletedError) or not (known := explained(error)):
            raise
        # Never as a mistake in the input: `retry` would then pass the job over.
        raise EarmarkError(f"On the worker on {host}: {known}") from None
    meter.report()
    return result


def build_fault(theirs: object, ours: str) -> str | None:
    if theirs == ours:
        return None
    runs = theirs if isinstance(theirs, str) else "no earmark, or an older one"
    return f"has {runs}, but this is {ours}. Install the same there, and restart it."


def workspace_fault(landmark: Path) -> str | None:
    """`landmark` is a file of this very job's, so a copy of the workspace will not pass."""
    root = landmark.parents[2]
    with suppress(OSError):
        if landmark.exists():
            return None if os.access(root, os.W_OK) else f"may not write to {root}."
    return f"cannot see {root}. The workspace must be on a shared file system, at the same path."


class _Meter:
    """Stands in for a progress bar, which cannot leave its process."""

    def __init__(self, worker: Worker, errand: Errand) -> None:
        self._worker, self._errand = worker, errand
        self._state = worker.state.tasks[worker.get_current_task()]
        self._done, self._reported_at = 0.0, 0.0

    def advance(self, done: float) -> None:
        # Dask cannot interrupt a task, so after Ctrl-C a training would go on for hours.
        if self._state.state == "cancelled" or self._worker.status in _LEAVING:
            raise EarmarkError("The job has stopped.")
        self._done += done
        if time.monotonic() - self._reported_at >= _REPORT_EVERY_S:
            self.report()

    def report(self) -> None:
        self._reported_at = time.monotonic()
        self._worker.log_event(self._errand.topic, (self._errand.index, float(self._done)))
