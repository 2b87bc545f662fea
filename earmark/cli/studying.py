"""Carrying out `study`, on the user's datasets or on the sandbox's."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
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
from earmark.progress import counted, inflected
from earmark.report import study_files, study_tables
from earmark.sandbox import stand_ins
from earmark.sandbox.design import Design
from earmark.studies import record
from earmark.studies.design import Study
from earmark.studies.forecast import Forecast, forecast, shared_videos
from earmark.studies.vetting import vet
from earmark.workspace import Workspace, database, disk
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


@dataclass(frozen=True)
class Inputs:
    datasets: Sequence[str]
    crawl: str | None
    fetch: bool = False


@contextmanager
def on_the_sandbox(
    launcher: Launcher, asked: Asked, design: Design
) -> Iterator[tuple[Asked, Inputs]]:
    """The audio is fetched first, so that `retry` can finish the study with the site down."""
    needs_a_crawl = asked.design["kind"] in ("wild", "query-truth")
    with TemporaryDirectory() as scratch:
        if asked.dry_run:
            asked = replace(asked, workspace=Workspace.at(Path(scratch)))
        workspace, crawl = asked.workspace, None
        with stand_ins.staged(workspace, design) as site:
            if asked.dry_run:
                crawl = site.likely_crawl() if needs_a_crawl else None
            else:
                launcher.launch(Job.new(workspace, "fetch", Plan(), dataset=str(site.curated)))
                job = Job.new(workspace, "crawl", Plan(crawl=site.crawl), dataset=site.crawl_name)
                crawl = launcher.launch(job) if needs_a_crawl else None
        yield asked, Inputs([str(site.curated)], str(crawl) if crawl else None)


def compare_conditions(launcher: Launcher, asked: Asked, inputs: Inputs) -> None:
    workspace, crawl, fetch = asked.workspace, inputs.crawl, inputs.fetch
    dataset = str(catalog.find(workspace, inputs.datasets[0]))
    design = {**asked.design, **({"crawl": str(catalog.find(workspace, crawl))} if crawl else {})}
    study = Study.of(workspace, asked.plan.train, dataset, design)
    record.claim(workspace, study, asked.replace)
    vet(workspace, study, may_fetch=fetch or asked.dry_run)
    if crawl:
        shared = shared_videos(workspace, study)
        tell(
            f"{shared['test']} of the training videos of {study.inputs[-1]} "
            f"{inflected(shared['test'], '[is|are]')} in the test split "
            f"of {study.dataset}, and {shared['val']} in its validation split. They are left out."
        )
    if asked.dry_run:
        show_forecast(asked, forecast(workspace, study, read_settings(workspace).fetch))
        return
    arguments = {"dataset": dataset, "design": design, "may_fetch": fetch}
    job = Job.new(workspace, "study", asked.plan, replace=asked.replace, **arguments)
    launcher.launch(job)
    show_conditions(job)


def show_conditions(job: Job) -> None:
    workspace, name = job.workspace, job.arguments["design"]["name"]
    report = database.rows(workspace, sql.report("study_summary"))
    summary = [row for row in report if row["study"] == name]
    show(pa.Table.from_pylist(study_tables.laid_out(summary)))
    tell(f"\n{study_tables.caption(summary)}")
    tell_where(workspace, name)


def tell_where(workspace: Workspace, study: str) -> None:
    tell(f"Its tables and figures are in {study_files.folder(workspace, study)}")
    tell(f"The report is {workspace.report}")


def show_forecast(asked: Asked, needs: Forecast) -> None:
    show(pa.Table.from_pylist(_alike_together(needs.runs)))
    epochs = counted(asked.plan.train.epochs, "epoch[s]")
    tell(f"\n{counted(len(needs.runs), 'run[s]')} of {epochs}.")
    if needs.downloads:
        hours = counted(round(needs.download_hours), "hour[s]")
        time = f" and {hours}" if needs.download_hours >= 1 else ""
        size = decimal(int(needs.download_bytes))
        tell(f"To download: {counted(needs.downloads, 'item[s]')}, about {size}{time}.")
    else:
        tell("Nothing to download.")
    total = needs.download_bytes + needs.cache_bytes + needs.run_bytes
    free = disk.free_bytes(asked.workspace)
    tell(
        f"Disk: up to {decimal(int(total))}, of which {decimal(int(needs.cache_bytes))} is cache. "
        f"{decimal(free)} is free{', which may be too little' * (total > free)}."
    )


def _alike_together(runs: list[dict[str, Any]]) -> list[dict[str, Any]]:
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
