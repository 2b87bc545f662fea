"""Turns the options of `study` into a job or a cost estimate, on given datasets or the sandbox.

Its imports are slow, so `study` imports it only when it runs.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
from rich.filesize import decimal

from earmark.datasets import catalog
from earmark.errors import InputError
from earmark.flows.crawl import CrawlRequest
from earmark.flows.fetch import FetchRequest
from earmark.flows.query_truth import QueryTruthRequest
from earmark.flows.study import StudyRequest
from earmark.orchestration.flow import Request
from earmark.orchestration.launch import Launcher
from earmark.progress import inflect, pluralise
from earmark.report.terminal import print_out, print_table
from earmark.sandbox import synthetic_datasets
from earmark.sandbox.design import Design
from earmark.sources.quota import crawl_settings_with
from earmark.studies import design, snapshot
from earmark.studies.design import Study, validate
from earmark.studies.estimate import (
    CostEstimate,
    count_leaked_videos,
    estimate_query_truth,
    estimate_study,
)
from earmark.studies.query_truth import QueryTruthStudy
from earmark.workspace import WorkspaceDir, disk, versions
from earmark.workspace.schemas.datasets import SPLITS
from earmark.workspace.settings import JobConfig
from earmark.workspace.settings_file import read_settings


@dataclass(frozen=True)
class StudyOptions:
    workspace: WorkspaceDir
    config: JobConfig
    design: Mapping[str, Any]
    replace: bool
    dry_run: bool


@dataclass(frozen=True)
class DatasetArguments:
    datasets: Sequence[str]
    crawl: str | None
    fetch: bool = False


@contextmanager
def sandbox_datasets(
    launcher: Launcher, options: StudyOptions, design: Design
) -> Iterator[tuple[StudyOptions, DatasetArguments]]:
    """Make the study's datasets from the sandbox. A dry run makes them in a temporary workspace.

    The audio is fetched here, so that `retry` can finish the study with the site down.
    """
    needs_a_crawl = options.design["kind"] in ("wild", "query-truth")
    with TemporaryDirectory() as scratch:
        if options.dry_run:
            options = replace(options, workspace=WorkspaceDir.at(Path(scratch)))
        workspace, crawl = options.workspace, None
        with synthetic_datasets.serve_study_datasets(workspace, design) as site:
            if options.dry_run:
                crawl = site.likely_crawl() if needs_a_crawl else None
            else:
                launcher.launch(FetchRequest(str(site.curated)).job(workspace, JobConfig()))
                job = CrawlRequest(site.crawl_name).job(workspace, JobConfig(crawl=site.crawl))
                crawl = launcher.launch(job) if needs_a_crawl else None
        yield options, DatasetArguments([str(site.curated)], str(crawl) if crawl else None)


def run_weak_label_study(
    launcher: Launcher, options: StudyOptions, given: DatasetArguments
) -> None:
    workspace, crawl, fetch = options.workspace, given.crawl, given.fetch
    dataset = str(catalog.find(workspace, given.datasets[0]))
    design = {**options.design, **({"crawl": str(catalog.find(workspace, crawl))} if crawl else {})}
    study = Study.of(workspace, options.config.train, dataset, design)
    snapshot.check_name_available(workspace, study, options.replace)
    validate(workspace, study, may_fetch=fetch or options.dry_run)
    if crawl:
        leaked = count_leaked_videos(workspace, study)
        print_out(
            f"{leaked['test']} of the training videos of {study.inputs[-1]} "
            f"{inflect(leaked['test'], '[is|are]')} in the test split "
            f"of {study.dataset}, and {leaked['val']} in its validation split. They are left out."
        )
    if options.dry_run:
        _print_estimate(options, estimate_study(workspace, study, read_settings(workspace).fetch))
        return
    _launch(launcher, options, StudyRequest(dataset, design, fetch))


def run_query_truth_study(
    launcher: Launcher, options: StudyOptions, given: DatasetArguments
) -> None:
    workspace, datasets, fetch = options.workspace, given.datasets, given.fetch
    crawl = given.crawl or _crawl_labels(launcher, options, datasets, fetch)
    versioned = {(found := catalog.find(workspace, each)).name: str(found) for each in datasets}
    crawl = str(catalog.find(workspace, crawl))
    design = {**options.design, "datasets": list(versioned.values()), "crawl": crawl}
    study = QueryTruthStudy.of(workspace, options.config.train, design)
    study.validate(workspace, may_fetch=fetch or options.dry_run, replace=options.replace)
    if options.dry_run:
        estimate = estimate_query_truth(workspace, study, read_settings(workspace).fetch)
        _print_estimate(options, estimate)
        return
    _launch(launcher, options, QueryTruthRequest(design, fetch))


def _crawl_labels(
    launcher: Launcher, options: StudyOptions, datasets: Sequence[str], fetch: bool
) -> str:
    """Crawl the datasets' labels by earmark.toml's rules, or by the paper's if it has no quota."""
    workspace, name = options.workspace, f"{options.design['name']}-web"
    curated = [catalog.find(workspace, each) for each in datasets]
    if options.dry_run or not fetch:
        if versions.history(workspace, "dataset", name):
            return name
        raise InputError(
            "Name the crawl with --crawl DS, or add --fetch (without --dry-run) to crawl these "
            "datasets' labels now."
        )
    for dataset in curated:
        design.require_audio(workspace, dataset, SPLITS, may_fetch=True)
    file_settings = read_settings(workspace).crawl
    labels = [label for each in curated for label in catalog.labels_of(workspace, each)]
    has_quota = file_settings.limit or file_settings.hours or file_settings.nightly
    settings = crawl_settings_with(
        file_settings, labels=labels, preset=None if has_quota else "web-videos"
    )
    job = CrawlRequest(name).job(workspace, JobConfig(crawl=settings), replace=options.replace)
    return str(launcher.launch(job))


def _launch(launcher: Launcher, options: StudyOptions, request: Request) -> None:
    job = request.job(options.workspace, options.config, replace=options.replace)
    request.print_summary(job, launcher.launch(job))


def _print_estimate(options: StudyOptions, estimate: CostEstimate) -> None:
    print_table(pa.Table.from_pylist(_group_equal_runs(estimate.runs)))
    epochs = pluralise(options.config.train.epochs, "epoch[s]")
    print_out(f"\n{pluralise(len(estimate.runs), 'run[s]')} of {epochs}.")
    if estimate.downloads:
        hours = pluralise(round(estimate.download_hours), "hour[s]")
        time = f" and {hours}" if estimate.download_hours >= 1 else ""
        size = decimal(int(estimate.download_bytes))
        print_out(f"To download: {pluralise(estimate.downloads, 'item[s]')}, about {size}{time}.")
    else:
        print_out("Nothing to download.")
    total = estimate.download_bytes + estimate.cache_bytes + estimate.run_bytes
    free = disk.free_bytes(options.workspace)
    cache = decimal(int(estimate.cache_bytes))
    print_out(
        f"Disk: up to {decimal(int(total))}, of which {cache} is cache. "
        f"{decimal(free)} is free{', which may be too little' * (total > free)}."
    )


def _group_equal_runs(runs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Merge the runs whose training sets are the same size, such as the seeds of a condition."""
    if "condition" not in runs[0]:
        return runs
    by_size: dict[tuple[int, float], list[str]] = {}
    for run in runs:
        by_size.setdefault((run["clips"], run["hours"]), []).append(run["condition"])
    return [
        {
            "conditions": ", ".join(dict.fromkeys(conditions)),
            "runs": len(conditions),
            "clips": clips,
            "hours": hours,
        }
        for (clips, hours), conditions in by_size.items()
    ]
