"""`check`: decode and verify the local files that are new, or have changed."""

import logging
from collections.abc import Sequence

from earmark.audio.verify import DecodingRows
from earmark.datasets import catalog, local_files
from earmark.datasets.local_files import UncheckedFile
from earmark.orchestration.executors import ThreadExecutor, split_evenly
from earmark.orchestration.jobs import Job
from earmark.orchestration.task import Shard, shard_task, sharded_stage
from earmark.progress import ProgressCallback, pluralise, progress
from earmark.tasks.results import Output
from earmark.workspace.schemas.datasets import DecodeInfo
from earmark.workspace.versions import Version

log = logging.getLogger(__name__)


@sharded_stage
def check(job: Job, *datasets: Version) -> Output:
    for dataset in dict.fromkeys(datasets):
        clips = catalog.load_clips(job.workspace, dataset)
        if files := local_files.unchecked(job.workspace, clips):
            with job.stage("check", dataset.name):
                _check(job, dataset, files)
    return Output("file checks")


def _check(job: Job, dataset: Version, files: Sequence[UncheckedFile]) -> None:
    workspace, executor = job.workspace, ThreadExecutor(job)
    before, decodings = local_files.usable_hashes(workspace), DecodingRows(workspace)
    shards = [
        Shard(f"verify {pluralise(len(part), 'file[s]')}", [part, decodings])
        for part in split_evenly(files, executor.slots)
    ]
    with progress(f"Checking {pluralise(len(files), 'file[s]')} of {dataset}", len(files)) as step:
        decoded = [row for _, rows in executor.run(verify_files, shards, step) for row in rows]
    local_files.warn_of_problems(decoded)
    for change in local_files.changes_since(workspace, before):
        log.warning("%s", change)


@shard_task
def verify_files(
    job: Job, files: Sequence[UncheckedFile], decodings: DecodingRows, advance: ProgressCallback
) -> list[DecodeInfo]:
    return local_files.check(job.workspace, files, decodings, advance)
