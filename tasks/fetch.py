"""`fetch`: download what a dataset is missing."""

from collections.abc import Collection
from typing import Literal

from earmark.datasets import catalog
from earmark.orchestration.jobs import Job
from earmark.orchestration.task import sharded_stage
from earmark.sources.fetcher import Fetcher
from earmark.sources.ledger import PendingDownload
from earmark.sources.source import Item
from earmark.tasks.downloads import download
from earmark.tasks.results import Output
from earmark.workspace.versions import Version


@sharded_stage
def fetch(
    job: Job,
    dataset: Version,
    checked: Output,
    only: Literal["tried", "untried"] | None = None,
    again: Collection[str] = (),
) -> Version:
    """A clip whose local file passed `check` needs no download.

    `again` names final outcomes, such as "gone", to try once more.
    """
    items = [
        (Item(clip.source, clip.item_id, clip.url), None)
        for clip in catalog.load_clips(job.workspace, dataset)
        if clip.url and not (clip.recording and clip.recording_path == clip.local_path)
    ]
    fetcher = Fetcher(job)

    def pending() -> list[PendingDownload]:
        return [
            each
            for each in fetcher.pending(items, again)
            if only in (None, "tried" if each.history.attempt else "untried")
        ]

    if pending():
        with job.stage("fetch", dataset.name), fetcher.lock():
            # Asked again, now that no other process can fetch.
            download(job, fetcher, pending(), dataset.name)
            fetcher.finish()
    return dataset
