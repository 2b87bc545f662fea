"""How every task is made and retried. Prefect takes seconds to load, so that waits for a call."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar, cast

from earmark.errors import PassingError, explained

if TYPE_CHECKING:
    from prefect import Task
    from prefect.client.schemas.objects import State, TaskRun

P = ParamSpec("P")
T = TypeVar("T")


class Retried(Generic[P, T]):
    def __init__(self, function: Callable[P, T]) -> None:
        self.fn = function
        self.__module__ = function.__module__

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> T:
        return self.task(*args, **kwargs)

    def __reduce__(self) -> str:
        """It goes to a worker by name, as a function would."""
        return self.fn.__qualname__

    @cached_property
    def task(self) -> "Task[P, T]":
        from prefect import task
        from prefect.cache_policies import NO_CACHE

        return task(
            retries=2,
            retry_delay_seconds=[2, 15],
            retry_condition_fn=_might_help,
            cache_policy=NO_CACHE,
            persist_result=False,
        )(self.fn)


def retrying(function: Callable[P, T]) -> Retried[P, T]:
    """A task that Prefect retries. The files say what is done, so its own cache is off."""
    return Retried(function)


def whole(argument: T) -> T:
    """Pass an argument as it is. Prefect would otherwise search every clip in it for futures."""
    from prefect.utilities.annotations import quote

    return cast(T, quote(argument))


def _might_help(_: "Task[..., Any]", __: "TaskRun", state: "State[Any]") -> bool:
    error = state.result(raise_on_failure=False)
    return isinstance(error, PassingError) or not (
        isinstance(error, BaseException) and explained(error)
    )
