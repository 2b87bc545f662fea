"""Carrying out `study query-truth`."""

import shlex
from collections.abc import Sequence

import pyarrow as pa

from earmark.cli.output import show, tell
from earmark.cli.studying import Asked, Inputs, show_forecast, tell_where
from earmark.datasets import catalog
from earmark.errors import InputError
from earmark.flows.launch import Launcher
from earmark.report import truth_tables
from earmark.report.reports import Reports
from earmark.sources.quota import rules_with
from earmark.studies import vetting
from earmark.studies.forecast import forecast_query_truth
from earmark.studies.query_truth import QueryTruth
from earmark.workspace import database, versions
from earmark.workspace.jobs import Job
from earmark.workspace.rows.datasets import SPLITS
from earmark.workspace.settings import Plan
from earmark.workspace.settings_file import read_settings


def _crawl(launcher: Launcher, asked: Asked, datasets: Sequence[str], fetch: bool) -> str:
    """Crawl the datasets' labels by earmark.toml's rules, or by the paper's if it has no quota."""
    workspace, name = asked.workspace, f"{asked.design['name']}-web"
    curated = [catalog.find(workspace, each) for each in datasets]
    if asked.dry_run or not fetch:
        if versions.history(workspace, "dataset", name):
            return name
        raise InputError(
            "Name the crawl with --crawl DS, or add --fetch (without --dry-run) to crawl these "
            "datasets' labels now."
        )
    for dataset in curated:
        vetting.require_audio(workspace, dataset, SPLITS, may_fetch=True)
    saved = read_settings(workspace).crawl
    labels = [label for each in curated for label in catalog.labels_of(workspace, each)]
    has_quota = saved.limit or saved.hours or saved.nightly
    rules = rules_with(saved, labels=labels, preset=None if has_quota else "web-videos")
    job = Job.new(workspace, "crawl", Plan(crawl=rules), replace=asked.replace, dataset=name)
    return str(launcher.launch(job))


def compare_truths(launcher: Launcher, asked: Asked, inputs: Inputs) -> None:
    workspace, datasets, fetch = asked.workspace, inputs.datasets, inputs.fetch
    crawl = inputs.crawl or _crawl(launcher, asked, datasets, fetch)
    pinned = {(found := catalog.find(workspace, each)).name: str(found) for each in datasets}
    crawl = str(catalog.find(workspace, crawl))
    design = {**asked.design, "datasets": list(pinned.values()), "crawl": crawl}
    study = QueryTruth.of(workspace, asked.plan.train, design)
    study.vet(workspace, may_fetch=fetch or asked.dry_run, replace=asked.replace)
    if asked.dry_run:
        show_forecast(asked, forecast_query_truth(workspace, study, read_settings(workspace).fetch))
        return
    arguments = {"design": design, "may_fetch": fetch}
    job = Job.new(workspace, "query-truth", asked.plan, replace=asked.replace, **arguments)
    launcher.launch(job)
    show_truths(job)


def show_truths(job: Job) -> None:
    workspace = job.workspace
    study = QueryTruth.of(workspace, job.plan.train, job.arguments["design"])
    with database.connect(workspace) as connection:
        exhibit = truth_tables.exhibit(Reports(workspace, connection), study.name)
    for table in exhibit.tables.values():
        show(pa.Table.from_pylist(table.laid_out))
        tell()
    tell(exhibit.caption)
    measured = {row["run"] for row in exhibit.tables["precision_at_k"].rows}
    for name in (request.name for request in study.requests if request.name not in measured):
        tell(f"{name} has no figures: it was trained or validated on all of its videos' audio.")
    tell_where(workspace, study.name)
    if any(r["unjudged"] for r in exhibit.tables["precision_at_k"].rows if _is_for_people(r)):
        runs = [word for request in study.requests for word in ("--run", request.name)]
        tell("For the listeners' curve, collect votes and then run this study again:")
        tell(f"  {shlex.join(['earmark', 'review', '-w', str(workspace.root), *runs])}")


def _is_for_people(row: dict[str, object]) -> bool:
    return (row["truth"], row["level"]) == ("human", "segment")
