"""Stages and shards: functions that run as Prefect tasks, or directly where there is no server.

Either way they are retried by one policy. Prefect takes seconds to import, so it is imported only
when a task runs under it.
"""

import copy
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, TypeVar, cast

from earmark.errors import TransientError, as_user_error
from earmark.orchestration.jobs import Job, StaleOutput

if TYPE_CHECKING:
    import prefect

P = ParamSpec("P")
T = TypeVar("T")

RETRY_DELAYS_S = (2.0, 15.0)


@dataclass(frozen=True)
class _Boxed(Generic[T]):
    """Prefect draws an edge from a task to each later one that takes its result or a field of it.

    One level further down, a result's strings no longer count, and so make no false edges.
    """

    value: T


@dataclass(frozen=True)
class Stage(Generic[P, T]):
    """A node of the DAG. Its arguments are small, and hold the results of the stages before it."""

    fn: Callable[Concatenate[Job, P], T]
    is_retried: bool

    def __call__(self, job: Job, /, *args: P.args, **kwargs: P.kwargs) -> T:
        if job.uses_prefect:
            return self._run_as_prefect_task(job, args, kwargs)
        if self.is_retried and not job.dry_run:
            return _call_with_retries(lambda: self.fn(job, *args, **kwargs))
        try:
            return self.fn(job, *args, **kwargs)
        except StaleOutput as stale:
            stale.stage = self.fn.__name__
            raise

    def _run_as_prefect_task(self, job: Job, args: Sequence[Any], kwargs: dict[str, Any]) -> T:
        @wraps(self.fn)
        def boxed(*args: Any, **kwargs: Any) -> _Boxed[T]:
            # Prefect tells results apart by identity, and a stage may return its own input.
            return _Boxed(copy.copy(self.fn(*args, **kwargs)))

        first = args[0] if args else ""
        subject = first if isinstance(first, str) else getattr(first, "name", "")
        task: Any = prefect_task(boxed, f"{self.fn.__name__} {subject}".strip(), self.is_retried)
        return cast(T, task(_quote(job), *args, **kwargs).value)


def stage(fn: Callable[Concatenate[Job, P], T]) -> Stage[P, T]:
    """A stage that is retried as a whole."""
    return Stage(fn, is_retried=True)


def sharded_stage(fn: Callable[Concatenate[Job, P], T]) -> Stage[P, T]:
    """A stage whose work is done by shards. Each of those is retried, and the stage is not."""
    return Stage(fn, is_retried=False)


@dataclass(frozen=True)
class Shard:
    """One call of a `ShardTask`, as `task(job, *arguments, advance)`.

    It may run twice, and on another machine. There it writes only files that no table lists yet,
    and leaves any commit to its stage.
    """

    name: str  # Its work, such as "resample 200 recordings".
    arguments: Sequence[object]
    reads: Sequence[Path] = ()  # Files outside the workspace, which a worker might not see.


class ShardTask(Generic[T]):
    """A task that is nested in a stage, and does a part of its work."""

    def __init__(self, fn: Callable[..., T]) -> None:
        self.fn = fn
        self.__module__ = fn.__module__

    def __call__(self, job: Job, shard: Shard, advance: Callable[[float], None]) -> T:
        arguments = (job, *shard.arguments, advance)
        if job.uses_prefect:
            return prefect_task(self.fn, shard.name)(*map(_quote, arguments))
        return _call_with_retries(lambda: self.fn(*arguments))

    def __reduce__(self) -> str:
        """Pickle it by name, like a function."""
        return self.fn.__qualname__


def shard_task(fn: Callable[..., T]) -> ShardTask[T]:
    return ShardTask(fn)


def prefect_task(
    fn: Callable[P, T], run_name: str | None = None, is_retried: bool = True
) -> "prefect.Task[P, T]":
    """The workspace's files say what is done, so Prefect's own cache is off."""
    from prefect import task
    from prefect.cache_policies import NO_CACHE

    return task(
        # As a string it would be read as a template, and it may hold a user's text.
        task_run_name=lambda: run_name or fn.__name__,
        retries=len(RETRY_DELAYS_S) if is_retried else 0,
        retry_delay_seconds=list(RETRY_DELAYS_S),
        retry_condition_fn=lambda _, __, state: _is_retryable(state.result(raise_on_failure=False)),
        cache_policy=NO_CACHE,
        persist_result=False,
    )(fn)


def _call_with_retries(call: Callable[[], T]) -> T:
    for delay_s in RETRY_DELAYS_S:
        try:
            return call()
        except Exception as error:
            if not _is_retryable(error):
                raise
        time.sleep(delay_s)
    return call()


def _is_retryable(error: object) -> bool:
    """Another try cannot help a full disk, a block, or a mistake in the input."""
    is_known = isinstance(error, BaseException) and as_user_error(error)
    return isinstance(error, TransientError) or not is_known


def _quote(argument: object) -> object:
    """Without this, Prefect would search every clip in the argument for other tasks' results."""
    from prefect.utilities.annotations import quote

    return quote(argument)
