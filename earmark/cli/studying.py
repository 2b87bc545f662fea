"""Carrying out `study`, on the user's datasets or on the sandbox's."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
from rich.filesize import decimal

from earmark import sql
from earmark.cli.output import show, tell
from earmark.datasets import catalog
from earmark.flows.launch import Launcher
from earmark.report import study_files, study_tables
from earmark.sandbox import stand_ins
from earmark.sandbox.design import Design
from earmark.studies import record
from earmark.studies.design import Study
from earmark.studies.forecast import forecast, shared_videos
from earmark.studies.vetting import vet
from earmark.workspace import Workspace, database, disk, versions
from earmark.workspace.jobs import Job
from earmark.workspace.settings import Plan
from earmark.workspace.settings_file import read_settings


@dataclass(frozen=True)
class Asked:
    workspace: Workspace
    plan: Plan
    design: Mapping[str, Any]
    replace: bool
    dry_run: bool


def on_datasets(asked: Asked, dataset: str, crawl: str | None, fetch: bool) -> None:
    with Launcher() as launcher:
        _study(launcher, asked, dataset, crawl, fetch)


def on_the_sandbox(asked: Asked, design: Design) -> None:
    """The audio is fetched first, so that `retry` can finish the study with the site down."""
    versions.check_name("study", asked.design["name"])
    is_wild = asked.design["kind"] == "wild"
    with TemporaryDirectory() as scratch, Launcher() as launcher:
        if asked.dry_run:
            asked = replace(asked, workspace=Workspace.at(Path(scratch)))
        workspace, crawl = asked.workspace, None
        with stand_ins.staged(workspace, design) as site:
            if asked.dry_run:
                crawl = site.likely_crawl() if is_wild else None
            else:
                launcher.launch(Job.new(workspace, "fetch", Plan(), dataset=str(site.curated)))
                job = Job.new(workspace, "crawl", Plan(crawl=site.crawl), dataset=site.crawl_name)
                crawl = launcher.launch(job) if is_wild else None
        _study(launcher, asked, str(site.curated), str(crawl) if crawl else None, fetch=False)


def _study(launcher: Launcher, asked: Asked, dataset: str, crawl: str | None, fetch: bool) -> None:
    workspace = asked.workspace
    dataset = str(catalog.find(workspace, dataset))
    design = {**asked.design, **({"crawl": str(catalog.find(workspace, crawl))} if crawl else {})}
    study = Study.of(workspace, asked.plan.train, dataset, design)
    record.claim(workspace, study, asked.replace)
    vet(workspace, study, may_fetch=fetch or asked.dry_run)
    if crawl:
        shared = shared_videos(workspace, study)
        tell(
            f"{shared['test']} of the training videos of {study.inputs[-1]} are in the test split "
            f"of {study.dataset}, and {shared['val']} in its validation split. They are left out."
        )
    if asked.dry_run:
        _show_forecast(workspace, study)
        return
    arguments = {"dataset": dataset, "design": design, "may_fetch": fetch}
    launcher.launch(Job.new(workspace, "study", asked.plan, replace=asked.replace, **arguments))

    report = database.rows(workspace, sql.report("study_summary"))
    summary = [row for row in report if row["study"] == study.name]
    show(pa.Table.from_pylist(study_tables.laid_out(summary)))
    tell(f"\n{study_tables.caption(summary)}")
    tell(f"Its tables and figures are in {study_files.folder(workspace, study.name)}")
    tell(f"The report is {workspace.report}")


def _show_forecast(workspace: Workspace, study: Study) -> None:
    needs = forecast(workspace, study, read_settings(workspace).fetch)
    show(pa.Table.from_pylist(needs.runs))
    tell(f"\n{len(needs.runs)} runs of {study.settings.epochs} epochs.")
    if needs.downloads:
        time = f" and {needs.download_hours:.0f} hours" if needs.download_hours >= 1 else ""
        size = decimal(int(needs.download_bytes))
        tell(f"To download: {needs.downloads} items, about {size}{time}.")
    else:
        tell("Nothing to download.")
    total = needs.download_bytes + needs.cache_bytes + needs.run_bytes
    tell(
        f"Disk: up to {decimal(int(total))}, of which {decimal(int(needs.cache_bytes))} is cache. "
        f"{decimal(disk.free_bytes(workspace))} is free."
    )
