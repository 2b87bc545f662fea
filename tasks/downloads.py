"""The download shards of `crawl` and `fetch`."""

from collections.abc import Sequence

from earmark.orchestration.executors import split_evenly
from earmark.orchestration.jobs import Job
from earmark.orchestration.task import Shard, shard_task
from earmark.progress import ProgressCallback, pluralise, progress
from earmark.sources.fetcher import Fetcher
from earmark.sources.ledger import PendingDownload


def download(job: Job, fetcher: Fetcher, pending: Sequence[PendingDownload], dataset: str) -> None:
    """One shard after another. Each downloads in parallel, under the fetcher's rate limiter."""
    with progress(fetcher.describe(pending, dataset), len(pending)) as advance:
        for part in split_evenly(pending):
            if any(fetcher.limiter.allows(each.item.source) for each in part):
                shard = Shard(f"download {pluralise(len(part), 'item[s]')}", [fetcher, part])
                download_items(job, shard, advance)


@shard_task
def download_items(
    job: Job, fetcher: Fetcher, pending: Sequence[PendingDownload], advance: ProgressCallback
) -> None:
    fetcher.fetch(pending, advance)
