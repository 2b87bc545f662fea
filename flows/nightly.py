"""The flows that `prefect.yaml` deploys. Each opens a job, as a command would, and runs it."""

from uuid import UUID

from prefect import flow
from prefect.artifacts import create_markdown_artifact
from prefect.client.schemas.objects import State
from prefect.runtime import deployment, flow_run
from prefect.states import Cancelled, Completed, Failed

from earmark.errors import BusyError, as_user_error
from earmark.orchestration.flow import request_of
from earmark.orchestration.flow_runs import logging_to_flow_run
from earmark.orchestration.jobs import Job
from earmark.orchestration.launch import Launcher
from earmark.orchestration.nights import tonight
from earmark.orchestration.task import prefect_task
from earmark.report import night
from earmark.workspace import WorkspaceDir


@flow(persist_result=False)
def nightly_crawl(workspace: str) -> State[None]:
    """Crawl tonight's videos, as the workspace's earmark.toml asks."""
    return _run_night(workspace, "crawl")


@flow(persist_result=False)
def nightly_pipeline(workspace: str) -> State[None]:
    """Crawl, train, evaluate and report, as the workspace's earmark.toml asks."""
    return _run_night(workspace, "pipeline")


def _run_night(folder: str, name: str) -> State[None]:
    # A retry from Prefect's UI keeps the run's id, and so finds the job that it began.
    job_id, job = UUID(flow_run.id).hex[-12:], None
    with logging_to_flow_run():
        try:
            with (
                tonight(WorkspaceDir.at(folder), name, job_id=job_id) as job,
                Launcher() as launcher,
            ):
                launcher.resume(job)
        except Exception as error:
            if isinstance(error, BusyError) and not job:
                return Cancelled(message=str(error))
            known = as_user_error(error)
            summarise(job, str(known or f"{type(error).__name__}: {error}"))
            if not known:
                raise
            return Failed(message=str(known))
        return Completed(message=summarise(job, None))


@prefect_task
def summarise(job: Job | None, cause: str | None) -> str:
    """Leave a summary in Prefect's UI, and return its headline. `cause` is why the night failed.

    There is no job when the settings could not be read.
    """
    headline = cause or (request_of(job).headline(job) if job else "")
    markdown = (
        night.job_markdown(job, headline, bool(cause)) if job else night.refusal_markdown(headline)
    )
    # Under one key, the UI lists a workspace's nights as the versions of one artifact.
    key = f"night-{deployment.name}" if deployment.name else "night"
    create_markdown_artifact(markdown, key, night.escape_markdown(headline))
    return headline
