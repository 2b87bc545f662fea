"""What makes a function one of earmark's flows."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import wraps
from typing import TYPE_CHECKING, Any

from earmark.errors import CacheDeletedError
from earmark.progress import say
from earmark.tasks.resources import workers
from earmark.workspace.jobs import Job

if TYPE_CHECKING:
    from prefect import Flow

_DELETIONS = 10  # After so many, the job fails, and `retry` can finish it.


@dataclass(frozen=True)
class JobFlow:
    """A Prefect flow, made only when it is run: a rehearsal must not wait for Prefect to load."""

    fn: Callable[..., Any]

    def run(self, job: Job) -> Any:
        return self._flow(job)(job, **job.arguments)

    def _despite_deletions(self) -> Callable[..., Any]:
        """Each stage redoes only what is missing, so the flow can start over with no cache."""

        @wraps(self.fn)
        def flow(*arguments: Any, **options: Any) -> Any:
            for _ in range(_DELETIONS):
                with suppress(CacheDeletedError):
                    return self.fn(*arguments, **options)
                say("The cache was deleted meanwhile. What is needed of it is made again.")
            return self.fn(*arguments, **options)

        return flow

    def _flow(self, job: Job) -> "Flow[..., Any]":
        from prefect import flow
        from prefect.task_runners import ThreadPoolTaskRunner

        runner: Any = ThreadPoolTaskRunner(max_workers=workers(job))
        return flow(
            name=job.flow,
            flow_run_name=f"{job.flow}-{job.id}",
            task_runner=runner,
            validate_parameters=False,
            persist_result=False,
        )(self._despite_deletions())


def job_flow(function: Callable[..., Any]) -> JobFlow:
    """Its first argument is the job. The others are recorded with the job, so they are JSON."""
    return JobFlow(function)
