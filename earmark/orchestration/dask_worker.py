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

from earmark.errors import CacheDeletedError, EarmarkError, TransientError, as_user_error
from earmark.orchestration.build import BUILD

_REPORT_EVERY_S = 1
_CLOSING = (Status.closing, Status.closed)  # As when it has lost its scheduler.


class RemoteCall:
    """A shard for a worker. Its call stays pickled until that worker has been checked."""

    def __init__(
        self, call: bytes, sentinel: Path, reads: Sequence[Path], topic: str, index: int
    ) -> None:
        self.call, self.sentinel, self.reads = call, sentinel, reads
        self.topic, self.index, self.build = topic, index, BUILD


class PrefectReporting(WorkerPlugin):
    """Whether a worker, present or yet to join, reports its tasks to Prefect's server."""

    def __init__(self, is_on: bool) -> None:
        self.is_on = is_on

    def setup(self, worker: Worker) -> None:
        from prefect.events.clients import NullEventsClient
        from prefect.events.worker import EventsWorker

        EventsWorker.set_client_override(None if self.is_on else NullEventsClient)


def run_remote(remote: RemoteCall) -> object:
    """Run a shard. The worker is checked first, since it may have joined after the job began."""
    worker, host = get_worker(), socket.gethostname()
    if problem := build_mismatch(BUILD, remote.build) or workspace_problem(remote.sentinel):
        raise EarmarkError(f"The worker on {host} {problem}")
    if unreadable := next((file for file in remote.reads if not os.access(file, os.R_OK)), None):
        raise EarmarkError(
            f"The worker on {host} cannot read {unreadable}. Imported audio must be on the shared "
            "file system too, at the same path."
        )
    task, arguments = pickle.loads(remote.call)
    reporter = _ProgressReporter(worker, remote)
    try:
        result = task.fn(*arguments, reporter.advance)
    except Exception as error:
        known = as_user_error(error)
        if not known or isinstance(error, TransientError | CacheDeletedError):
            raise
        # Never an InputError, since `retry` skips jobs that were refused.
        raise EarmarkError(f"On the worker on {host}: {known}") from None
    reporter.report()
    return result


def build_mismatch(theirs: object, ours: str) -> str | None:
    if theirs == ours:
        return None
    installed = theirs if isinstance(theirs, str) else "no earmark, or an older one"
    return f"has {installed}, but this is {ours}. Install the same there, and restart it."


def workspace_problem(sentinel: Path) -> str | None:
    """`sentinel` is a lock file of this job's, so a copy of the workspace will not pass."""
    root = sentinel.parents[2]
    with suppress(OSError):
        if sentinel.exists():
            return None if os.access(root, os.W_OK) else f"may not write to {root}."
    return f"cannot see {root}. The workspace must be on a shared file system, at the same path."


class _ProgressReporter:
    """Sends a shard's progress to the command, whose progress bar cannot be pickled."""

    def __init__(self, worker: Worker, remote: RemoteCall) -> None:
        self._worker, self._remote = worker, remote
        self._state = worker.state.tasks[worker.get_current_task()]
        self._done, self._reported_at = 0.0, 0.0

    def advance(self, done: float) -> None:
        # Dask cannot interrupt a task, so after Ctrl-C a training would go on for hours.
        if self._state.state == "cancelled" or self._worker.status in _CLOSING:
            raise EarmarkError("The job has stopped.")
        self._done += done
        if time.monotonic() - self._reported_at >= _REPORT_EVERY_S:
            self.report()

    def report(self) -> None:
        self._reported_at = time.monotonic()
        self._worker.log_event(self._remote.topic, (self._remote.index, float(self._done)))
