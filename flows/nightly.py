"""The flows that `prefect.yaml` deploys. Each opens a job, as a command would, and runs it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from uuid import UUID

from prefect import flow, get_run_logger
from prefect.client.schemas.objects import State
from prefect.runtime import flow_run
from prefect.states import Completed, Failed

from earmark.errors import InputError, explained
from earmark.flows.launch import Launcher
from earmark.tasks.summary import summarise
from earmark.workspace import Workspace, versions
from earmark.workspace.job_records import recorded
from earmark.workspace.jobs import Job


@flow(persist_result=False)
def nightly_crawl(workspace: str) -> State[None]:
    """Crawl tonight's videos, as the workspace's earmark.toml asks."""
    return _night(workspace, "crawl")


@flow(persist_result=False)
def nightly_pipeline(workspace: str) -> State[None]:
    """Crawl, train, evaluate and report, as the workspace's earmark.toml asks."""
    return _night(workspace, "pipeline")


def tonights_job(workspace: Workspace, name: str) -> Job:
    """The job that `earmark.toml` asks for now."""
    job = Job.new(workspace, name)
    has_dataset = bool(versions.history(workspace, "dataset", job.plan.pipeline.dataset))
    if not (job.plan.crawl.labels or (name == "pipeline" and has_dataset)):
        raise InputError(
            "There is nothing to crawl. Name your sounds under crawl.labels in "
            f"{workspace.settings_file}, which `earmark init` writes."
        )
    if name == "crawl":
        options = {"with_background": True, "follows_settings": True}
        return replace(job, arguments={"dataset": job.plan.pipeline.dataset, **options})
    return job


def _night(folder: str, name: str) -> State[None]:
    # A retry from Prefect's UI keeps the run's id, and so finds the job that it began.
    job_id, job = UUID(flow_run.id).hex[-12:], None
    with _logged_to_prefect():
        try:
            workspace = Workspace.at(folder)
            job = recorded(workspace, job_id) or replace(tonights_job(workspace, name), id=job_id)
            with Launcher() as launcher:
                launcher.resume(job)
        except Exception as error:
            known = explained(error)
            summarise(job, str(known or f"{type(error).__name__}: {error}"))
            if not known:
                raise
            return Failed(message=str(known))
        return Completed(message=summarise(job, None))


@contextmanager
def _logged_to_prefect() -> Iterator[None]:
    """Copy earmark's log to this run's, from any thread."""
    log, run_log = logging.getLogger("earmark"), get_run_logger()

    class ToRun(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            run_log.log(record.levelno, record.getMessage())

    handler = ToRun()
    log.setLevel(logging.INFO)
    log.propagate = False
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
