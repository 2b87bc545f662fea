"""crawl, and on a schedule crawl_background beside it."""

from dataclasses import dataclass

from earmark.errors import InputError
from earmark.orchestration.flow import Name, Request, datasets, flow
from earmark.orchestration.jobs import Job
from earmark.report import night, summaries
from earmark.tasks.crawl import crawl, crawl_background
from earmark.workspace import WorkspaceDir
from earmark.workspace.settings import JobConfig
from earmark.workspace.versions import Version


@dataclass(frozen=True)
class CrawlRequest(Request):
    dataset: str
    with_background: bool = False
    follows_settings: bool = False

    settings = ("crawl",)

    @classmethod
    def scheduled(cls, workspace: WorkspaceDir, config: JobConfig) -> "CrawlRequest":
        if not config.crawl.labels:
            raise InputError(
                "There is nothing to crawl. Name your sounds under crawl.labels in "
                f"{workspace.settings_file}, which `earmark init` writes."
            )
        return cls(config.pipeline.dataset, with_background=True, follows_settings=True)

    def outputs(self, config: JobConfig) -> list[Name]:
        return datasets(self.dataset)

    def print_summary(self, job: Job, result: Version) -> None:
        summaries.print_dataset(job.workspace, result)

    def headline(self, job: Job) -> str:
        return night.dataset_headline(job.workspace, self.dataset)


@flow(CrawlRequest)
def crawl_flow(job: Job, request: CrawlRequest) -> Version:
    """Search for each label, and download hits until it has its quota."""
    dataset = crawl(job, request.dataset, request.follows_settings)
    if request.with_background and job.config.pipeline.background_searches:
        crawl_background(job)
    return dataset
