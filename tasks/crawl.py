"""`crawl`: search for each label and download the hits, until its quota is met."""

import logging
import math
from dataclasses import replace

from earmark.datasets import catalog
from earmark.datasets.crawling import Crawl
from earmark.errors import EarmarkError, InputError, TransientError
from earmark.orchestration.jobs import Job
from earmark.orchestration.task import Shard, shard_task, sharded_stage
from earmark.progress import ProgressCallback, pluralise, progress
from earmark.sources.fetcher import Fetcher
from earmark.tasks.downloads import download
from earmark.workspace.versions import Version

log = logging.getLogger(__name__)


@sharded_stage
def crawl(job: Job, name: str, follows_settings: bool = True) -> Version:
    """With `follows_settings`, a label that is no longer in crawl.labels leaves the dataset."""
    state = _main_crawl(job, name, follows_settings)
    if not (dataset := _crawl(job, state)):
        raise InputError(f"{_source_names(state)} has no usable hit for any of these labels.")
    return dataset


@sharded_stage
def crawl_background(job: Job) -> Version | None:
    """The pipeline's background searches, as a dataset of their own once they have a hit."""
    return _crawl(job, _background_crawl(job))


def night_crawls(job: Job) -> list[Crawl]:
    """The crawls that a night makes. Setting them up sends and writes nothing."""
    config = job.config
    main = [_main_crawl(job, config.pipeline.dataset)] if config.crawl.labels else []
    return main + ([_background_crawl(job)] if config.pipeline.background_searches else [])


def _main_crawl(job: Job, name: str, follows_settings: bool = True) -> Crawl:
    return Crawl(job, name, job.runtime_settings.crawl.labels if follows_settings else None)


def _background_crawl(job: Job) -> Crawl:
    config, rules = job.config, job.config.crawl
    searches = config.pipeline.background_searches
    each = rules.nightly and math.ceil(rules.nightly / (len(rules.labels) or len(searches)))
    nightly = config.pipeline.background_nightly or (each and each * len(searches))
    changes = {"labels": searches, "query": "{label}", "nightly": nightly}
    job = replace(job, config=config.model_copy(update={"crawl": rules.model_copy(update=changes)}))
    name = config.pipeline.dataset + catalog.BACKGROUND_SUFFIX
    listed = job.runtime_settings.pipeline.background_searches
    # Stratified, searches with only a video or two each would leave none for testing.
    return Crawl(job, name, listed, stratify=False)


def _crawl(job: Job, state: Crawl) -> Version | None:
    """None when there is no usable hit to make a dataset of."""
    workspace, fetcher = job.workspace, Fetcher(job)
    if not (state.earlier_hits or state.open_queries() or fetcher.pending(state.items())):
        if not (clips := state.clips()):
            return None
        if state.spec.is_done(workspace, clips):
            return state.spec.version(workspace)
    with job.stage("crawl", state.spec.name), fetcher.lock():
        state.keep_earlier_hits()
        try:
            _meet_quota(job, state, fetcher)
        except EarmarkError:
            if clips := state.clips():  # Save the finished downloads as a dataset.
                catalog.save(workspace, state.spec, clips)
            raise
        for failure in state.failures.values():
            log.warning("%s\nThe next crawl will search for it again.", failure)
        if state.exhausted:
            log.warning(
                "The search ran out of hits for: %s. Other names, in crawl.aliases, may find more.",
                ", ".join(sorted(state.exhausted)),
            )
        clips = state.clips()
        return catalog.save(workspace, state.spec, clips) if clips else None


def _meet_quota(job: Job, state: Crawl, fetcher: Fetcher) -> None:
    """A hit that cannot be downloaded frees its place in the quota, so the two steps alternate."""
    name = state.spec.name
    while True:
        pending = fetcher.pending(state.items())
        if pending := [each for each in pending if fetcher.limiter.allows(each.item.source)]:
            with job.stage("fetch", name):
                download(job, fetcher, pending, name)
        if not (queries := state.open_queries(fetcher)):
            break
        labels = pluralise(len(queries), "label[s]")
        with progress(
            f"Searching {_source_names(state)} for {labels} of {name}", len(queries)
        ) as step:
            search(job, Shard(f"search for {labels}", [state, fetcher]), step)
    fetcher.finish()
    if failures := state.source_failures:
        raise TransientError("\n".join(map(str, failures)))


def _source_names(state: Crawl) -> str:
    return " and ".join(source.name for source in state.sources)


@shard_task
def search(job: Job, state: Crawl, fetcher: Fetcher, advance: ProgressCallback) -> None:
    # Listed anew, so that a retry sees the earlier try's hits.
    for query in state.open_queries(fetcher):
        state.search(fetcher, query)
        advance(1)
