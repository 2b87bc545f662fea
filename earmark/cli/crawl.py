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
    app,
    open_workspace,
)
from earmark.progress import pluralise, print_err
from earmark.sources import sites

SOURCE_HELP = (
    f"The site to search: {', '.join(sites.names())}, or the URL that `earmark sandbox` prints."
)


@app.command(rich_help_panel=HelpPanel.DATA)
def crawl(
    name: NewName,
    labels: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="LABEL",
            help='The sounds to search for, such as "dog bark". Default: crawl.labels.',
        ),
    ] = None,
    labels_file: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also crawl the labels in this file, one per line."),
    ] = None,
    labels_from: Annotated[
        str | None, typer.Option(metavar="DS", help="Also crawl the labels of this dataset.")
    ] = None,
    source: Annotated[
        list[str] | None,
        typer.Option(
            metavar="S", help=f"{SOURCE_HELP} Can be repeated. Default: crawl.source, or youtube."
        ),
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="Stop at this many videos per label, counting earlier crawls."
        ),
    ] = None,
    hours: Annotated[
        float | None,
        typer.Option(
            metavar="H", help="Stop at this many hours of audio per label, counting earlier crawls."
        ),
    ] = None,
    nightly: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="Add at most this many videos a day, divided evenly among the labels."
        ),
    ] = None,
    preset: Annotated[
        Literal["weak-labels", "web-videos"] | None,
        typer.Option(
            metavar="NAME",
            help="Use a paper's query, lengths and quota. weak-labels: 50 videos per label, of "
            "up to 240 s. web-videos: 3.3 hours per label, in videos of 3 to 600 s, and the "
            "paper's 76 labels if you give none.",
        ),
    ] = None,
    query: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TEXT",
            help='A search template, such as "{label} sound". Can be repeated. Default: '
            "crawl.query, or five built-in ones.",
        ),
    ] = None,
    exclude: Annotated[
        list[str] | None,
        typer.Option(
            metavar="WORD", help="Skip results with this word in their title. Can be repeated."
        ),
    ] = None,
    licence: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Keep only results that state this licence, such as CC-BY or CC0. Can be "
            "repeated. Default: crawl.licences, or any.",
        ),
    ] = None,
    min_s: Annotated[
        float | None,
        typer.Option(
            metavar="S", help="Skip videos under this many seconds. Default: crawl.min_s, or 3."
        ),
    ] = None,
    max_s: Annotated[
        float | None,
        typer.Option(
            metavar="S", help="Skip videos over this many seconds. Default: crawl.max_s, or 600."
        ),
    ] = None,
    split: OneSplit = None,
    seed: Annotated[
        int | None,
        typer.Option(
            min=0, metavar="N", help="The random seed of the splits. Default: crawl.seed, or 0."
        ),
    ] = None,
    replace: Replace = False,
    folder: Folder = None,
) -> None:
    """Search the web for each label, and download the results as a dataset.

    Each video becomes one clip, labelled with the searches that found it. Run it
    again to continue, or to add labels. The defaults are the crawl settings in
    earmark.toml. If no limit, hours or nightly is set, each label gets 50 videos.
    """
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
    """Download a dataset's missing audio, and check that its local files decode."""
    from earmark.datasets import catalog
    from earmark.flows.fetch import FetchRequest
    from earmark.orchestration.launch import launch_and_summarise
    from earmark.workspace.settings import JobConfig

    workspace = open_workspace(folder)
    version = catalog.find(workspace, dataset)
    launch_and_summarise(FetchRequest(str(version)).job(workspace, JobConfig()))
