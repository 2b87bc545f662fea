"""One flow for each command that does long work."""

from collections.abc import Sequence

from earmark.audio.specs import spec_for
from earmark.datasets import catalog
from earmark.flows.definition import job_flow
from earmark.runs import contest
from earmark.runs.syllabus import Request
from earmark.tasks.check import check_files
from earmark.tasks.compare import compare
from earmark.tasks.crawl import crawl, crawl_background
from earmark.tasks.evaluate import evaluate
from earmark.tasks.features import cache_features
from earmark.tasks.fetch import fetch
from earmark.tasks.train import train
from earmark.workspace import versions
from earmark.workspace.jobs import Job
from earmark.workspace.versions import Version


@job_flow
def crawl_flow(job: Job, dataset: str, with_background: bool = False) -> Version:
    crawled = crawl(job, dataset)
    if with_background:
        crawl_background(job)
    return crawled


@job_flow
def fetch_flow(
    job: Job, dataset: str, again: Sequence[str] = (), only_failed: bool = False
) -> None:
    fetch(job, catalog.find(job.workspace, dataset), again, only_failed)


@job_flow
def features_flow(job: Job, dataset: str, spec: str) -> None:
    version = catalog.find(job.workspace, dataset)
    wanted = spec_for(spec, job.plan.train.encoder, job.workspace.root)
    check_files(job, version)
    cache_features(job, version.name, catalog.settled_clips(job.workspace, version), wanted)


@job_flow
def train_flow(job: Job, dataset: str, val: str, run: str) -> Version:
    datasets = catalog.find(job.workspace, dataset), catalog.find(job.workspace, val)
    return train(job, Request(run, *datasets, job.plan.train))


@job_flow
def evaluate_flow(job: Job, run: str, dataset: str) -> None:
    run_version = versions.resolve(job.workspace, "run", run)
    evaluate(job, run_version, catalog.find(job.workspace, dataset))


@job_flow
def compare_flow(job: Job, runs: Sequence[str], dataset: str, is_series: bool) -> contest.Contest:
    entered = tuple(versions.resolve(job.workspace, "run", run) for run in runs)
    return compare(job, contest.Request(entered, catalog.find(job.workspace, dataset), is_series))
