"""check → fetch"""

from collections.abc import Sequence
from dataclasses import dataclass

from earmark.datasets import catalog
from earmark.orchestration.flow import Name, Request, datasets, flow
from earmark.orchestration.jobs import Job
from earmark.report import summaries
from earmark.tasks.check import check
from earmark.tasks.fetch import fetch
from earmark.workspace.settings import JobConfig
from earmark.workspace.versions import Version


@dataclass(frozen=True)
class FetchRequest(Request):
    dataset: str
    again: Sequence[str] = ()  # Final outcomes, such as "gone", to try once more.
    only_failed: bool = False

    def inputs(self, config: JobConfig) -> list[Name]:
        return datasets(self.dataset)

    def print_summary(self, job: Job, result: Version) -> None:
        summaries.print_dataset(job.workspace, result)


@flow(FetchRequest)
def fetch_flow(job: Job, request: FetchRequest) -> Version:
    """Check a dataset's local files, and download what it is missing."""
    dataset = catalog.find(job.workspace, request.dataset)
    checked = check(job, dataset)
    return fetch(job, dataset, checked, "tried" if request.only_failed else None, request.again)
