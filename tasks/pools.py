"""Where a stage's shards run: on this machine, or on the cluster that `machine.dask` names."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol, TypeVar

from earmark.errors import INSTALL_DASK, EarmarkError
from earmark.progress import Advance
from earmark.tasks.resources import results, workers
from earmark.tasks.retrying import Retried, whole
from earmark.workspace.jobs import Job

T = TypeVar("T")


@dataclass(frozen=True)
class Shard:
    """One call of a task, as `task(job, *arguments, advance)`.

    It may run twice, and on another machine. So it writes only files that nothing lists yet, and
    leaves any commit to the stage, by way of a small result.
    """

    arguments: Sequence[object]
    reads: Sequence[Path] = ()  # Files that a worker might not see, being outside the workspace.


class Pool(Protocol):
    @property
    def slots(self) -> int:
        """How many shards it runs at once."""

    def run(
        self, task: Retried[..., T], shards: Sequence[Shard], advance: Advance
    ) -> Iterator[tuple[int, T]]:
        """Each shard's index and result, in any order."""


def pool_for(job: Job, *, runs_a_model: bool = False) -> AbstractContextManager[Pool]:
    if not (address := job.fresh.machine.dask):
        return nullcontext(_InTurn(job) if runs_a_model else _Threads(job))
    if not find_spec("prefect_dask"):
        raise EarmarkError(f"{INSTALL_DASK} Then run `earmark retry`.")
    from earmark.tasks import cluster

    return cluster.connected(job, address)


@dataclass(frozen=True)
class _Threads:
    job: Job

    @property
    def slots(self) -> int:
        return workers(self.job)

    def run(
        self, task: Retried[..., T], shards: Sequence[Shard], advance: Advance
    ) -> Iterator[tuple[int, T]]:
        calls = ((self.job, *map(whole, shard.arguments), advance) for shard in shards)
        return enumerate(results(task.task.submit(*call) for call in calls))


@dataclass(frozen=True)
class _InTurn:
    """One model already fills the machine."""

    job: Job
    slots: int = 1

    def run(
        self, task: Retried[..., T], shards: Sequence[Shard], advance: Advance
    ) -> Iterator[tuple[int, T]]:
        return enumerate(task(self.job, *map(whole, shard.arguments), advance) for shard in shards)
