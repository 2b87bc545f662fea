"""How every task is retried."""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

from prefect import Task, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State, TaskRun
from prefect.utilities.annotations import quote

from earmark.errors import PassingError, explained

P = ParamSpec("P")
T = TypeVar("T")


def retrying(function: Callable[P, T]) -> Task[P, T]:
    """A task that Prefect retries. The files say what is done, so its own cache is off."""
    return task(
        retries=2,
        retry_delay_seconds=[2, 15],
        retry_condition_fn=_might_help,
        cache_policy=NO_CACHE,
        persist_result=False,
    )(function)


def whole(argument: T) -> T:
    """Pass an argument as it is. Prefect would otherwise search every clip in it for futures."""
    return cast(T, quote(argument))


def _might_help(_: Task[..., Any], __: TaskRun, state: State[Any]) -> bool:
    error = state.result(raise_on_failure=False)
    return isinstance(error, PassingError) or not (
        isinstance(error, BaseException) and explained(error)
    )
