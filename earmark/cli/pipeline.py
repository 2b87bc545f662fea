"""The pipeline in earmark.toml: `init`, `pipeline` and `schedule`."""

from contextlib import suppress
from typing import Annotated

import typer

from earmark.cli.app import (
    Folder,
    HelpPanel,
    app,
    open_workspace,
)
from earmark.cli.crawl import SOURCE_HELP
from earmark.errors import InputError
from earmark.progress import pluralise, print_err


@app.command(rich_help_panel=HelpPanel.START)
def init(
    labels: Annotated[
        list[str] | None,
        typer.Argument(metavar="LABEL", help='The sounds to detect, such as "smoke alarm".'),
    ] = None,
    source: Annotated[
        str | None, typer.Option(metavar="S", help=f"{SOURCE_HELP} Default: youtube.")
    ] = None,
    nightly: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="New videos per night, over all labels. Default: 20 per label."
        ),
    ] = None,
    folder: Folder = None,
) -> None:
    """Create a workspace, with a commented settings file, earmark.toml.

    With labels, it sets up the pipeline to crawl them, remove label noise and
    train a linear probe. Then run `earmark pipeline` or `earmark schedule`.
    """
    from earmark.report.terminal import print_out
    from earmark.sources.urls import source_named
    from earmark.workspace import clock
    from earmark.workspace.crawl_settings import CrawlSettings
    from earmark.workspace.label_keys import spellings
    from earmark.workspace.settings_file import starter_settings, with_options, write_settings

    workspace = open_workspace(folder)
    if workspace.settings_file.exists():
        raise InputError(
            f"{workspace.settings_file} is already there. Edit it, or delete it first."
        )
    schedule = {"schedule": {"timezone": (timezone := clock.local_timezone())}}
    if not labels:
        if source is not None or nightly is not None:
            raise InputError('Name the sounds to crawl too, as in: earmark init "dog bark" siren')
        write_settings(workspace, schedule)
        print_out(f"Wrote {workspace.settings_file}.")
        print_out("Name your sounds in its crawl.labels, then run `earmark pipeline`.")
        return

    sections = starter_settings(list(spellings(labels).values()), source, nightly)
    crawl = with_options(CrawlSettings(), **sections["crawl"])
    site = " and ".join(source_named(name).name for name in crawl.sources)
    write_settings(workspace, sections | schedule)
    print_out(f"Wrote {workspace.settings_file}. Each night, its pipeline will")
    videos = pluralise(crawl.nightly or 0, "video[s]")
    print_out(f"  crawl {videos} from {site}, of: {'; '.join(crawl.labels)}")
    if searches := sections["pipeline"]["background_searches"]:
        shared = pluralise(sections["pipeline"]["background_nightly"], "video[s]")
        everyday = pluralise(len(searches), "other everyday sound[s]")
        print_out(f"  crawl {shared} of {everyday}, as background (negatives)")
    print_out(
        "  remove label noise, train a linear probe, and report whether it is getting better."
    )
    print_out(
        f"Run `earmark schedule` for 02:00 ({timezone}), or `earmark pipeline` for one night now."
    )


@app.command(rich_help_panel=HelpPanel.NIGHTLY)
def pipeline(
    dry_run: Annotated[
        bool,
        typer.Option(
            "--dry-run",
            help="Show which stages would run, and their downloads, time and disk space. Change "
            "nothing.",
        ),
    ] = False,
    replace: Annotated[
        bool,
        typer.Option(
            "--replace",
            help="Allow crawl.split to change, or the pipeline to take a name that holds other "
            "work, such as an import. Either can cause data leakage.",
        ),
    ] = False,
    folder: Folder = None,
) -> None:
    """Run the pipeline in earmark.toml once: crawl, train, evaluate and report.

    The pipeline is a DAG of stages, and each is skipped if it is up to date.
    """
    from earmark.datasets.crawl_queries import warn_of_unmatched_keys
    from earmark.orchestration.launch import launch_and_summarise
    from earmark.orchestration.nights import night_job, tonight

    workspace = open_workspace(folder)
    if dry_run:
        from earmark.cli.night_plan import print_plan

        print_plan(night_job(workspace, "pipeline", replace_any=replace))
        return
    with tonight(workspace, "pipeline", replace_any=replace) as job:
        warn_of_unmatched_keys(job.config.crawl, job.config.pipeline.background_searches)
        launch_and_summarise(job)


@app.command(rich_help_panel=HelpPanel.NIGHTLY)
def schedule(folder: Folder = None) -> None:
    """Run the pipeline in earmark.toml every night, and serve Prefect's UI, until Ctrl-C.

    It runs at schedule.cron, by default 02:00, in schedule.timezone. The UI is at
    schedule.port, by default 4200.
    """
    from earmark.datasets.crawl_queries import warn_of_unmatched_keys
    from earmark.datasets.crawling import Crawl
    from earmark.orchestration import server
    from earmark.orchestration.nights import night_job
    from earmark.report.terminal import print_out
    from earmark.workspace.settings_file import read_settings

    workspace = open_workspace(folder)
    server.configure(workspace)
    job = night_job(workspace, read_settings(workspace).schedule.flow)
    if job.config.crawl.labels:
        Crawl(job, job.config.pipeline.dataset)  # Fail now on a bad source or dataset name.
    warn_of_unmatched_keys(job.config.crawl, job.config.pipeline.background_searches)
    with suppress(KeyboardInterrupt):
        # Prefect reads its settings on import, so this comes after `configure`.
        from earmark.orchestration.schedule import Scheduler

        Scheduler(workspace, print_out).serve()
    print_err("Stopped.")
