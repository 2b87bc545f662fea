"""Fingerprint the audio that is new, and find what it is a copy of."""

from collections.abc import Sequence

from earmark.curation import copy_index
from earmark.curation.copies import copies_in
from earmark.curation.fingerprint import SPEC
from earmark.datasets import catalog
from earmark.datasets.catalog import SettledClip
from earmark.datasets.passages import Passage, passages
from earmark.progress import Advance, counted, progress
from earmark.runs.sharding import by_seconds
from earmark.tasks.check import check_files
from earmark.tasks.features import cache_features
from earmark.tasks.retrying import retrying, whole
from earmark.workspace import Workspace
from earmark.workspace.jobs import Job
from earmark.workspace.versions import Version

# Each shard reads through all the stored keys once, so these are larger than other stages'.
_SHARD_S = 4 * 3600


def find_copies(job: Job, dataset: Version) -> dict[str, list[SettledClip]]:
    """Bring a dataset's copies up to date, and return them as `copies_in` does."""
    fingerprint_dataset(job, dataset)
    return copies_in(job.workspace, dataset)


def fingerprint_dataset(job: Job, dataset: Version) -> None:
    check_files(job, dataset)
    known = passages(job.workspace, dataset, catalog.settled_clips(job.workspace, dataset))
    if fingerprint(job, dataset.name, list(known.values())):
        fingerprint_dataset(job, dataset)


def fingerprint(job: Job, dataset: str, wanted: Sequence[Passage]) -> bool:
    """True when there was work to do, so that what was planned before it must be planned again."""
    new = copy_index.missing(job.workspace, wanted)
    if new and cache_features(job, dataset, [passage.clip for passage in new], SPEC):
        with job.stage("fingerprint", dataset):
            needed = sum(map(_seconds, new)) * copy_index.BYTES_PER_S
            job.room().take(needed, f"Fingerprinting {dataset}")
            title = f"Looking for copies of {counted(len(new), 'clip[s]')} of {dataset}"
            with progress(title, len(new)) as step:
                for shard in by_seconds(new, _seconds, _SHARD_S):
                    fingerprint_shard(job.workspace, whole(shard), step)
    return bool(new)


@retrying
def fingerprint_shard(workspace: Workspace, shard: Sequence[Passage], advance: Advance) -> None:
    copy_index.add(workspace, shard, advance)


def _seconds(passage: Passage) -> float:
    return passage.clip.end_s - passage.clip.start_s
