"""Crawling, and downloading what a dataset is missing."""

from collections.abc import Sequence

from earmark.datasets import catalog
from earmark.flows.definition import job_flow
from earmark.tasks.crawl import crawl, crawl_background
from earmark.tasks.fetch import fetch
from earmark.workspace.jobs import Job
from earmark.workspace.versions import Version


@job_flow
def crawl_flow(
    job: Job, dataset: str, with_background: bool = False, follows_settings: bool = False
) -> Version:
    crawled = crawl(job, dataset, follows_settings)
    if with_background:
        crawl_background(job)
    return crawled


@job_flow
def fetch_flow(
    job: Job, dataset: str, again: Sequence[str] = (), only_failed: bool = False
) -> None:
    fetch(job, catalog.find(job.workspace, dataset), again, only_failed)
