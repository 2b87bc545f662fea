"""`check`: decode and verify the local files that are new, or have changed."""

from collections.abc import Sequence
from contextlib import nullcontext

from earmark.audio.drafts import Drafts
from earmark.audio.features import one_thread_per_shard
from earmark.datasets import catalog, local_files
from earmark.datasets.local_files import Checker, UncheckedFile
from earmark.orchestration.executors import ThreadExecutor, split_evenly
from earmark.orchestration.jobs import Job
from earmark.orchestration.task import Shard, shard_task, sharded_stage
from earmark.progress import ProgressCallback, pluralise
from earmark.tasks.results import Output
from earmark.workspace.schemas.datasets import SPLITS
from earmark.workspace.versions import Version


@sharded_stage
def check(
    job: Job, *datasets: Version, model: str | None = None, splits: Sequence[str] = SPLITS
) -> Output:
    """With a `model`, and no cluster, the same decoding prepares the files of `splits` for it."""
    for dataset in dict.fromkeys(datasets):
        clips = catalog.load_clips(job.workspace, dataset)
        if files := local_files.unchecked(job.workspace, clips, splits):
            with job.stage("check", dataset.name):
                _check(job, dataset, files, None if job.runtime_settings.machine.dask else model)
    return Output("file checks")


def _check(job: Job, dataset: Version, files: Sequence[UncheckedFile], model: str | None) -> None:
    executor = ThreadExecutor(job)
    drafts = Drafts(job.workspace.cache, model, job.disk_budget()) if model else None
    with (
        one_thread_per_shard() if drafts and drafts.spec else nullcontext(),
        local_files.checking(job.workspace, dataset, len(files), drafts) as (checker, advance),
    ):
        shards = [
            Shard(f"verify {pluralise(len(part), 'file[s]')}", [part, checker])
            for part in split_evenly(files, executor.slots)
        ]
        list(executor.run(verify_files, shards, advance))


@shard_task
def verify_files(
    job: Job, files: Sequence[UncheckedFile], checker: Checker, advance: ProgressCallback
) -> None:
    checker.check(files, advance)
