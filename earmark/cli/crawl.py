"""Getting audio from the web: `crawl` and `fetch`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from earmark.cli.app import (
    Dataset,
    Folder,
    HelpPanel,
    NewName,
    OneSplit,
    Replace,
    Seed,
    app,
    open_workspace,
)
from earmark.progress import pluralise, print_err
from earmark.sources import sites

SOURCE_HELP = f"{', '.join(sites.names())}, or a sandbox's URL. Can be repeated."


@app.command(rich_help_panel=HelpPanel.DATA)
def crawl(
    name: NewName,
    labels: Annotated[
        list[str] | None,
        typer.Argument(metavar="LABEL", help="Sounds to find. Otherwise crawl.labels."),
    ] = None,
    labels_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="More labels, one to a line.")
    ] = None,
    labels_from: Annotated[
        str | None, typer.Option(metavar="DS", help="More labels: those of a dataset.")
    ] = None,
    source: Annotated[list[str] | None, typer.Option(metavar="S", help=SOURCE_HELP)] = None,
    limit: Annotated[
        int | None, typer.Option(metavar="N", help="Videos per label, in all.")
    ] = None,
    hours: Annotated[
        float | None, typer.Option(metavar="H", help="Hours per label, in all.")
    ] = None,
    nightly: Annotated[
        int | None, typer.Option(metavar="N", help="New videos per date, over all the labels.")
    ] = None,
    preset: Annotated[
        Literal["weak-labels", "web-videos"] | None,
        typer.Option(help="A paper's rules. web-videos has labels too, for when you have none."),
    ] = None,
    query: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help='Such as "{label} sound". Can be repeated.'),
    ] = None,
    exclude: Annotated[
        list[str] | None,
        typer.Option(metavar="WORD", help="Skip hits with this in their title. Can be repeated."),
    ] = None,
    licence: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Only hits under this, such as CC-BY. Can be repeated."),
    ] = None,
    min_s: Annotated[float | None, typer.Option(metavar="S", help="The shortest video.")] = None,
    max_s: Annotated[float | None, typer.Option(metavar="S", help="The longest video.")] = None,
    split: OneSplit = None,
    seed: Seed = None,
    replace: Replace = False,
    folder: Folder = None,
) -> None:
    """Search for each label, and fetch hits until it has its quota."""
    from earmark.datasets import catalog, name_lists
    from earmark.datasets.crawl_queries import warn_of_unmatched_keys
    from earmark.errors import InputError
    from earmark.flows.crawl import CrawlRequest
    from earmark.orchestration.launch import launch_and_summarise
    from earmark.sources.quota import crawl_settings_with
    from earmark.workspace.settings import JobConfig
    from earmark.workspace.settings_file import read_settings
    from earmark.workspace.web_video_labels import LABELS

    workspace, labels = open_workspace(folder), list(labels or [])
    if labels_file:
        labels += name_lists.read_names(labels_file, name_lists.LABEL_HEADERS)
    if labels_from:
        if not (
            dataset_labels := catalog.labels_of(workspace, catalog.find(workspace, labels_from))
        ):
            raise InputError(f'The dataset "{labels_from}" has no labels to crawl.')
        labels += dataset_labels

    in_file = read_settings(workspace)
    file_settings = in_file.crawl
    settings = crawl_settings_with(
        file_settings,
        preset=preset,
        labels=labels or None,
        source=source or None,
        limit=limit,
        hours=hours,
        nightly=nightly,
        query=query or None,
        exclude=exclude or None,
        licences=licence or None,
        min_s=min_s,
        max_s=max_s,
        split=split,
        seed=seed,
    )
    if preset == "web-videos" and not labels and settings.labels != tuple(LABELS):
        print_err(
            f"Crawling the {pluralise(len(settings.labels), 'label[s]')} in crawl.labels of "
            f"{workspace.settings_file}, and not the paper's. "
            "For those, remove that setting, or use another workspace."
        )
    warn_of_unmatched_keys(settings, file_settings.labels + in_file.pipeline.background_searches)
    request = CrawlRequest(name, follows_settings=bool(file_settings.labels) and not labels)
    launch_and_summarise(request.job(workspace, JobConfig(crawl=settings), replace=replace))


@app.command(rich_help_panel=HelpPanel.DATA)
def fetch(dataset: Dataset, folder: Folder = None) -> None:
    """Download what a dataset is missing, and check its local files."""
    from earmark.datasets import catalog
    from earmark.flows.fetch import FetchRequest
    from earmark.orchestration.launch import launch_and_summarise
    from earmark.workspace.settings import JobConfig

    workspace = open_workspace(folder)
    version = catalog.find(workspace, dataset)
    launch_and_summarise(FetchRequest(str(version)).job(workspace, JobConfig()))
