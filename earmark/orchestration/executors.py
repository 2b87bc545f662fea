"""Where a stage's shards run: on this machine, or on the cluster that `machine.dask` names."""

import math
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, nullcontext
from contextvars import copy_context
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol, TypeVar

from earmark.errors import INSTALL_DASK_HINT, EarmarkError
from earmark.orchestration.jobs import Job
from earmark.orchestration.task import Shard, ShardTask
from earmark.progress import ProgressCallback

T = TypeVar("T")

SHARD_SIZE = 200


class Executor(Protocol):
    @property
    def slots(self) -> int:
        """How many shards it runs at once."""

    def run(
        self, task: ShardTask[T], shards: Sequence[Shard], advance: ProgressCallback
    ) -> Iterator[tuple[int, T]]:
        """Each shard's index and result, in any order."""


@dataclass(frozen=True)
class ThreadExecutor:
    job: Job

    @property
    def slots(self) -> int:
        return self.job.runtime_settings.machine.n_workers

    def run(
        self, task: ShardTask[T], shards: Sequence[Shard], advance: ProgressCallback
    ) -> Iterator[tuple[int, T]]:
        """Raises a failure only when every shard has ended, so that none outlives its stage."""
        is_stopped = threading.Event()

        def advance_or_stop(done: float) -> None:
            if is_stopped.is_set():  # A thread cannot be interrupted, so Ctrl-C ends it here.
                raise EarmarkError("The job has stopped.")
            advance(done)

        def submit(shard: Shard) -> Future[T]:
            # The context tells Prefect in which stage the shard is nested.
            return threads.submit(copy_context().run, task, self.job, shard, advance_or_stop)

        threads = ThreadPoolExecutor(self.slots)
        try:
            futures = list(map(submit, shards))
            wait(futures)
        finally:
            is_stopped.set()
            threads.shutdown(cancel_futures=True)
        return enumerate([future.result() for future in futures])


@dataclass(frozen=True)
class SerialExecutor:
    """For shards that run a model, since one of those already uses every core."""

    job: Job
    slots: int = 1

    def run(
        self, task: ShardTask[T], shards: Sequence[Shard], advance: ProgressCallback
    ) -> Iterator[tuple[int, T]]:
        return enumerate(task(self.job, shard, advance) for shard in shards)


def executor_for(job: Job, *, runs_a_model: bool = False) -> AbstractContextManager[Executor]:
    if not (address := job.runtime_settings.machine.dask):
        return nullcontext(SerialExecutor(job) if runs_a_model else ThreadExecutor(job))
    if not find_spec("prefect_dask"):
        raise EarmarkError(f"{INSTALL_DASK_HINT} Then run `earmark retry`.")
    from earmark.orchestration import cluster

    return cluster.connected(job, address)


def split_evenly(work: Sequence[T], slots: int = 1) -> list[Sequence[T]]:
    """Parts of at most `SHARD_SIZE`, and enough of them to fill every slot."""
    size = math.ceil(len(work) / max(slots, math.ceil(len(work) / SHARD_SIZE))) or 1
    return [work[start : start + size] for start in range(0, len(work), size)]


def device(job: Job) -> str:
    """The device for models. A wrong choice is reported under the setting's name."""
    from earmark.nn import devices

    try:
        return devices.choose(job.runtime_settings.machine.device).type
    except devices.DeviceUnavailableError as error:
        raise EarmarkError(f"machine.device: {error}") from None


def files_outside(job: Job, files: Iterable[Path]) -> list[Path]:
    """For `Shard.reads`: a file that a worker merely cannot see must not be taken for lost."""
    return [f for f in files if not f.is_relative_to(job.workspace.root) and f.exists()]
