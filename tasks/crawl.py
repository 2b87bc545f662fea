"""Search for each label and fetch the hits, until the quota is met."""

import logging
import math
from dataclasses import replace

from earmark.datasets import catalog
from earmark.errors import EarmarkError, InputError
from earmark.progress import counted, progress
from earmark.sources.crawling import Crawl
from earmark.sources.fetcher import Fetcher
from earmark.tasks.fetch import download
from earmark.tasks.retrying import retrying
from earmark.workspace.jobs import Job
from earmark.workspace.versions import Version

log = logging.getLogger(__name__)


def crawl(job: Job, name: str, follows_settings: bool = True) -> Version:
    """With `follows_settings`, a label that is no longer in crawl.labels leaves the dataset."""
    asked = Crawl(job, name, job.fresh.crawl.labels if follows_settings else None)
    if not (crawled := _carry_out(job, asked)):
        raise InputError(f"{asked.source.name} has no usable hit for any of these labels.")
    return crawled


def crawl_background(job: Job) -> list[Version]:
    """The pipeline's background searches, as a dataset of their own once they have a hit."""
    plan, rules = job.plan, job.plan.crawl
    if not (searches := plan.pipeline.background_searches):
        return []
    each = rules.nightly and math.ceil(rules.nightly / (len(rules.labels) or len(searches)))
    changes = {"labels": searches, "query": "{label}", "nightly": each and each * len(searches)}
    plan = plan.model_copy(update={"crawl": rules.model_copy(update=changes)})
    job = replace(job, plan=plan)
    name, listed = f"{plan.pipeline.dataset}-background", job.fresh.pipeline.background_searches
    crawled = _carry_out(job, Crawl(job, name, listed))
    return [crawled] if crawled else []


def _carry_out(job: Job, crawl: Crawl) -> Version | None:
    """None when there is no usable hit to make a dataset of."""
    workspace, fetcher = job.workspace, Fetcher(job)
    if not (crawl.wants() or fetcher.due(crawl.items())):
        if not (clips := crawl.clips()):
            return None
        if made := crawl.draft.made(workspace, clips):
            return made
    with job.stage("crawl", crawl.draft.name), fetcher.alone():
        try:
            _meet_quota(job, crawl, fetcher)
        except EarmarkError:
            if clips := crawl.clips():  # What arrived can be used before the rest does.
                catalog.save(workspace, crawl.draft, clips)
            raise
        for failure in crawl.failures.values():
            log.warning("%s\nThe next crawl will search for it again.", failure)
        if crawl.dry:
            log.warning("The search ran out of hits for: %s.", ", ".join(sorted(crawl.dry)))
        clips = crawl.clips()
        return catalog.save(workspace, crawl.draft, clips) if clips else None


def _meet_quota(job: Job, crawl: Crawl, fetcher: Fetcher) -> None:
    """A dead hit frees its place in the quota, so go round until none does."""
    name = crawl.draft.name
    while True:
        if due := fetcher.due(crawl.items()):
            with job.stage("fetch", name):
                download(fetcher, due, name)
        if not crawl.wants():
            break
        search(crawl, fetcher)
    if crawl.failures and not crawl.has_answers:
        raise next(iter(crawl.failures.values()))


@retrying
def search(crawl: Crawl, fetcher: Fetcher) -> None:
    wants = crawl.wants()  # Asked here, so that a retry sees the hits of the try before.
    what = f"{counted(len(wants), 'label[s]')} of {crawl.draft.name}"
    with progress(f"Searching {crawl.source.name} for {what}", len(wants)) as advance:
        for want in wants:
            crawl.search(fetcher, want)
            advance(1)
