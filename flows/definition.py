"""What makes a function one of earmark's flows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from earmark.tasks.resources import workers
from earmark.workspace.jobs import Job

if TYPE_CHECKING:
    from prefect import Flow


@dataclass(frozen=True)
class JobFlow:
    """A Prefect flow, made only when it is run: a rehearsal must not wait for Prefect to load."""

    fn: Callable[..., Any]

    def run(self, job: Job) -> Any:
        return self._flow(job)(job, **job.arguments)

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
        )(self.fn)


def job_flow(function: Callable[..., Any]) -> JobFlow:
    """Its first argument is the job. The others are recorded with the job, so they are JSON."""
    return JobFlow(function)
