"""Decode and check the local files that are new, or have changed."""

import logging
from collections.abc import Sequence
from functools import lru_cache

from earmark.audio import local_files
from earmark.audio.decodings import Decodings
from earmark.audio.local_files import Unchecked
from earmark.datasets import catalog
from earmark.progress import counted, progress
from earmark.tasks.resources import results, shards, workers
from earmark.tasks.retrying import retrying, whole
from earmark.workspace import Workspace
from earmark.workspace.jobs import Job
from earmark.workspace.versions import Version

log = logging.getLogger(__name__)

check_shard = retrying(local_files.check)


def check_files(job: Job, dataset: Version) -> None:
    workspace = job.workspace
    if job.rehearsal and _is_checked(workspace, dataset, job.attempt):
        return
    files = _unchecked(workspace, dataset)
    if not files:
        return
    with job.stage("check", dataset.name):
        before, decodings = local_files.contents(workspace), Decodings(workspace)
        title = f"Checking {counted(len(files), 'file[s]')} of {dataset}"
        with progress(title, len(files)) as advance:
            decoded = results(
                check_shard.task.submit(workspace, whole(shard), whole(decodings), advance)
                for shard in shards(files, workers(job))
            )
        local_files.say_what_was_found([each for shard in decoded for each in shard])
        for change in local_files.changes_since(workspace, before):
            log.warning("%s", change)


def _unchecked(workspace: Workspace, dataset: Version) -> Sequence[Unchecked]:
    return local_files.unchecked(workspace, catalog.settled_clips(workspace, dataset))


@lru_cache(maxsize=16)
def _is_checked(workspace: Workspace, dataset: Version, _attempt: str) -> bool:
    """Every stage asks, but a rehearsal changes nothing, so one look at the files will do."""
    return not _unchecked(workspace, dataset)
