"""crawl, and on a schedule crawl_background beside it."""

import json
from dataclasses import dataclass

from earmark.datasets import catalog
from earmark.errors import InputError
from earmark.orchestration.flow import Name, Request, SourceFaults, datasets, flow
from earmark.orchestration.jobs import Job
from earmark.report import night, summaries
from earmark.tasks.crawl import crawl, crawl_background
from earmark.workspace import WorkspaceDir, versions
from earmark.workspace.settings import JobConfig
from earmark.workspace.versions import Version


@dataclass(frozen=True)
class CrawlRequest(Request):
    dataset: str
    with_background: bool = False
    follows_settings: bool = False

    settings = ("crawl",)

    @property
    def is_night(self) -> bool:
        return self.with_background

    @classmethod
    def scheduled(cls, config: JobConfig) -> "CrawlRequest":
        return cls(config.pipeline.dataset, with_background=True, follows_settings=True)

    def check_night(self, workspace: WorkspaceDir, config: JobConfig) -> None:
        if not config.crawl.labels:
            raise InputError(
                "There is nothing to crawl. Name your sounds under crawl.labels in "
                f"{workspace.settings_file}, which `earmark init` writes."
            )

    def check_new_versions(self, workspace: WorkspaceDir, config: JobConfig) -> None:
        searches = {
            self.dataset: config.crawl.labels,
            self.dataset + catalog.BACKGROUND_SUFFIX: config.pipeline.background_searches,
        }
        for name in filter(searches.get, searches):
            catalog.check_made_by(workspace, name, "crawl")
            _check_test_clips_stay(workspace, name, config)

    def outputs(self, config: JobConfig) -> list[Name]:
        return datasets(self.dataset)

    def print_summary(self, job: Job, result: Version) -> None:
        summaries.print_dataset(job.workspace, result)

    def headline(self, job: Job) -> str:
        return night.dataset_headline(job.workspace, self.dataset)


@flow(CrawlRequest)
def crawl_flow(job: Job, request: CrawlRequest) -> Version:
    """Search for each label, and download hits until it has its quota."""
    with SourceFaults() as faults:
        dataset = faults.attempt(crawl, job, request.dataset, request.follows_settings)
        if request.with_background and job.config.pipeline.background_searches:
            faults.attempt(crawl_background, job)
    assert dataset
    return dataset


def check_renamed_crawl(workspace: WorkspaceDir, config: JobConfig) -> None:
    """Refuse another pipeline.dataset if it cannot inherit the splits of the run's last crawl."""
    name, former = config.pipeline.dataset, catalog.crawls_behind(workspace, config.pipeline.run)
    if not former or former[-1] == name:
        return
    _check_test_clips_stay(workspace, former[-1], config)
    if not versions.history(workspace, "dataset", name):
        return
    before, now = (
        catalog.stored_clips(workspace, catalog.find(workspace, x)) for x in (former[-1], name)
    )
    tested = {clip.item_id for clip in before if clip.split == "test"}
    if any(clip.item_id in tested and clip.split != "test" for clip in now):
        raise InputError(
            f'pipeline.dataset has changed to "{name}", which would train on test clips of '
            f'"{former[-1]}". Choose a new name, or run `earmark pipeline --replace` once.'
        )


def _check_test_clips_stay(workspace: WorkspaceDir, name: str, config: JobConfig) -> None:
    if not (history := versions.history(workspace, "dataset", name)):
        return
    latest = max(history)
    if json.loads(history[latest].recipe).get("split") != config.crawl.split and any(
        clip.split == "test" for clip in catalog.stored_clips(workspace, latest)
    ):
        raise InputError(
            f"crawl.split has changed, which would split {latest} anew and could train on its test "
            "clips. Change it back, or run `earmark pipeline --replace` once."
        )
