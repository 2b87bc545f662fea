"""Download what a dataset is missing."""

from collections.abc import Collection, Sequence

from earmark.datasets import catalog
from earmark.progress import Advance, progress
from earmark.sources.addresses import Item
from earmark.sources.fetcher import Fetcher
from earmark.sources.ledger import Due
from earmark.tasks.check import check_files
from earmark.tasks.resources import shards
from earmark.tasks.retrying import retrying
from earmark.workspace.jobs import Job
from earmark.workspace.versions import Version


def fetch(
    job: Job, dataset: Version, again: Collection[str] = (), only_failed: bool = False
) -> None:
    """`again` names outcomes to try once more, and `only_failed` leaves untried items alone."""
    check_files(job, dataset)
    items = [
        (Item(clip.source, clip.item_id, clip.url), None)
        for clip in catalog.settled_clips(job.workspace, dataset)
        if clip.url and not (clip.recording and clip.recording_path == clip.local_path)
    ]
    fetcher = Fetcher(job)

    def due() -> list[Due]:
        return [d for d in fetcher.due(items, again) if d.history.attempt or not only_failed]

    if due():
        with job.stage("fetch", dataset.name), fetcher.alone():
            download(fetcher, due(), dataset.name)  # Asked again, now that no one else can fetch.


def download(fetcher: Fetcher, due: Sequence[Due], dataset: str) -> None:
    """One shard after another. Each downloads in parallel, behind the fetcher's one gate."""
    with progress(fetcher.forecast(due, dataset), len(due)) as advance:
        for shard in shards(due):
            if any(fetcher.gate.is_open(each.item.source) for each in shard):
                fetch_shard(fetcher, shard, advance)
    fetcher.gate.raise_if_shut()


@retrying
def fetch_shard(fetcher: Fetcher, shard: Sequence[Due], advance: Advance) -> None:
    fetcher.fetch(shard, advance)
