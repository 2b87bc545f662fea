"""Decode and check the local files that are new, or have changed."""

import logging
from collections.abc import Sequence
from functools import lru_cache

from earmark.audio import local_files
from earmark.datasets import catalog
from earmark.progress import Advance, counted, progress
from earmark.tasks.resources import results, shards, workers
from earmark.tasks.retrying import retrying
from earmark.workspace import Workspace
from earmark.workspace.jobs import Job
from earmark.workspace.versions import Version

log = logging.getLogger(__name__)


def check_files(job: Job, dataset: Version) -> None:
    if job.rehearsal and _is_checked(job.workspace, dataset, job.attempt):
        return
    paths = _unchecked(job.workspace, dataset)
    if not paths:
        return
    with job.stage("check", dataset.name):
        before = local_files.contents(job.workspace)
        title = f"Checking {counted(len(paths), 'file[s]')} of {dataset}"
        with progress(title, len(paths)) as advance:
            unusable = results(
                check_shard.task.submit(job.workspace, shard, advance)
                for shard in shards(paths, workers(job))
            )
        if count := sum(unusable):
            log.warning(
                counted(count, "of them [is|are] unusable. `earmark sql unusable` says why.")
            )
        for change in local_files.changes_since(job.workspace, before):
            log.warning("%s", change)


def _unchecked(workspace: Workspace, dataset: Version) -> Sequence[str]:
    return local_files.unchecked(workspace, catalog.settled_clips(workspace, dataset))


@lru_cache(maxsize=16)
def _is_checked(workspace: Workspace, dataset: Version, _attempt: str) -> bool:
    """Every stage asks, but a rehearsal changes nothing, so one look at the files will do."""
    return not _unchecked(workspace, dataset)


@retrying
def check_shard(workspace: Workspace, paths: Sequence[str], advance: Advance) -> int:
    """Returns how many of the files are unusable."""
    checks = []
    for path in paths:
        checks.append(local_files.check(workspace, path))
        advance(1)
    workspace.store.append("file_checks", {"file_checks": checks})
    return sum(check.reason is not None for check in checks)
