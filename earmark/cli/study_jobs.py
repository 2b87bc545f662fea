"""Turns the options of `study` into a job or a cost estimate, on given datasets or the sandbox."""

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
    plan: JobConfig
    design: Mapping[str, Any]
    replace: bool
    dry_run: bool


@dataclass(frozen=True)
class StudyDatasets:
    datasets: Sequence[str]
    crawl: str | None
    fetch: bool = False


@contextmanager
def on_the_sandbox(
    launcher: Launcher, options: StudyOptions, design: Design
) -> Iterator[tuple[StudyOptions, StudyDatasets]]:
    """The audio is fetched first, so that `retry` can finish the study with the site down."""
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
        yield options, StudyDatasets([str(site.curated)], str(crawl) if crawl else None)


def run_weak_label_study(launcher: Launcher, options: StudyOptions, given: StudyDatasets) -> None:
    workspace, crawl, fetch = options.workspace, given.crawl, given.fetch
    dataset = str(catalog.find(workspace, given.datasets[0]))
    design = {**options.design, **({"crawl": str(catalog.find(workspace, crawl))} if crawl else {})}
    study = Study.of(workspace, options.plan.train, dataset, design)
    snapshot.check_name_available(workspace, study, options.replace)
    validate(workspace, study, may_fetch=fetch or options.dry_run)
    if crawl:
        shared = count_leaked_videos(workspace, study)
        print_out(
            f"{shared['test']} of the training videos of {study.inputs[-1]} "
            f"{inflect(shared['test'], '[is|are]')} in the test split "
            f"of {study.dataset}, and {shared['val']} in its validation split. They are left out."
        )
    if options.dry_run:
        _print_estimate(options, estimate_study(workspace, study, read_settings(workspace).fetch))
        return
    _launch(launcher, options, StudyRequest(dataset, design, fetch))


def run_query_truth_study(launcher: Launcher, options: StudyOptions, given: StudyDatasets) -> None:
    workspace, datasets, fetch = options.workspace, given.datasets, given.fetch
    crawl = given.crawl or _crawl(launcher, options, datasets, fetch)
    pinned = {(found := catalog.find(workspace, each)).name: str(found) for each in datasets}
    crawl = str(catalog.find(workspace, crawl))
    design = {**options.design, "datasets": list(pinned.values()), "crawl": crawl}
    study = QueryTruthStudy.of(workspace, options.plan.train, design)
    study.validate(workspace, may_fetch=fetch or options.dry_run, replace=options.replace)
    if options.dry_run:
        _print_estimate(
            options, estimate_query_truth(workspace, study, read_settings(workspace).fetch)
        )
        return
    _launch(launcher, options, QueryTruthRequest(design, fetch))


def _crawl(launcher: Launcher, options: StudyOptions, datasets: Sequence[str], fetch: bool) -> str:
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
    saved = read_settings(workspace).crawl
    labels = [label for each in curated for label in catalog.labels_of(workspace, each)]
    has_quota = saved.limit or saved.hours or saved.nightly
    rules = crawl_settings_with(saved, labels=labels, preset=None if has_quota else "web-videos")
    job = CrawlRequest(name).job(workspace, JobConfig(crawl=rules), replace=options.replace)
    return str(launcher.launch(job))


def _launch(launcher: Launcher, options: StudyOptions, request: Request) -> None:
    job = request.job(options.workspace, options.plan, replace=options.replace)
    request.print_summary(job, launcher.launch(job))


def _print_estimate(options: StudyOptions, needs: CostEstimate) -> None:
    print_table(pa.Table.from_pylist(_group_equal_runs(needs.runs)))
    epochs = pluralise(options.plan.train.epochs, "epoch[s]")
    print_out(f"\n{pluralise(len(needs.runs), 'run[s]')} of {epochs}.")
    if needs.downloads:
        hours = pluralise(round(needs.download_hours), "hour[s]")
        time = f" and {hours}" if needs.download_hours >= 1 else ""
        size = decimal(int(needs.download_bytes))
        print_out(f"To download: {pluralise(needs.downloads, 'item[s]')}, about {size}{time}.")
    else:
        print_out("Nothing to download.")
    total = needs.download_bytes + needs.cache_bytes + needs.run_bytes
    free = disk.free_bytes(options.workspace)
    print_out(
        f"Disk: up to {decimal(int(total))}, of which {decimal(int(needs.cache_bytes))} is cache. "
        f"{decimal(free)} is free{', which may be too little' * (total > free)}."
    )


def _group_equal_runs(runs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """One row for the runs that train on as much, as do seeds, and rates of corruption."""
    if "condition" not in runs[0]:
        return runs
    by_size: dict[tuple[int, float], list[str]] = {}
    for run in runs:
        by_size.setdefault((run["clips"], run["hours"]), []).append(run["condition"])
    return [
        {
            "conditions": ", ".join(dict.fromkeys(of)),
            "runs": len(of),
            "clips": clips,
            "hours": hours,
        }
        for (clips, hours), of in by_size.items()
    ]
