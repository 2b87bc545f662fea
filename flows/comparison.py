"""Scoring several runs on the same test clips."""

from collections.abc import Sequence

from earmark.datasets import catalog
from earmark.flows.definition import job_flow
from earmark.runs import contest
from earmark.tasks.compare import compare
from earmark.workspace import versions
from earmark.workspace.jobs import Job


@job_flow
def compare_flow(job: Job, runs: Sequence[str], dataset: str, is_series: bool) -> contest.Contest:
    entered = tuple(versions.resolve(job.workspace, "run", run) for run in runs)
    return compare(job, contest.Request(entered, catalog.find(job.workspace, dataset), is_series))
