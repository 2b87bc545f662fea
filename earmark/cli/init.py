"""`init`"""

from typing import Annotated

import typer

from earmark.cli.app import Folder, Panel, app, open_workspace
from earmark.cli.crawl import SOURCE_HELP
from earmark.errors import InputError
from earmark.progress import pluralise


@app.command(rich_help_panel=Panel.START)
def init(
    labels: Annotated[
        list[str] | None,
        typer.Argument(metavar="LABEL", help='Your sounds, such as "smoke alarm".'),
    ] = None,
    source: Annotated[str | None, typer.Option(metavar="S", help=SOURCE_HELP)] = None,
    nightly: Annotated[
        int | None, typer.Option(metavar="N", help="Videos a night. Otherwise 20 for each label.")
    ] = None,
    folder: Folder = None,
) -> None:
    """Make a workspace. Name some sounds, and its pipeline builds a tagger for them."""
    from earmark.report.terminal import print_out
    from earmark.sources.urls import source_named
    from earmark.workspace.label_keys import spellings
    from earmark.workspace.settings import CrawlSettings
    from earmark.workspace.settings_file import starter_settings, with_options, write_settings

    workspace = open_workspace(folder)
    if workspace.settings_file.exists():
        raise InputError(
            f"{workspace.settings_file} is already there. Edit it, or delete it first."
        )
    if not labels:
        if source is not None or nightly is not None:
            raise InputError('Name the sounds to crawl too, as in: earmark init "dog bark" siren')
        write_settings(workspace, {})
        print_out(f"Wrote {workspace.settings_file}.")
        print_out("Name your sounds in its crawl.labels, then run `earmark pipeline`.")
        return

    chosen = starter_settings(list(spellings(labels).values()), source, nightly)
    rules = with_options(CrawlSettings(), **chosen["crawl"])
    site = source_named(rules.source).name
    write_settings(workspace, chosen)
    print_out(f"Wrote {workspace.settings_file}. Each night, its pipeline will")
    videos = pluralise(rules.nightly or 0, "video[s]")
    print_out(f"  crawl {videos} from {site}, of: {'; '.join(rules.labels)}")
    if searches := chosen["pipeline"]["background_searches"]:
        shared = pluralise(chosen["pipeline"]["background_nightly"], "video[s]")
        everyday = pluralise(len(searches), "other everyday sound[s]")
        print_out(f"  crawl {shared} of {everyday}, to learn what is none of these")
    print_out("  clean the labels, train the probe, and report whether it is getting better.")
    print_out("Run `earmark schedule`, or `earmark pipeline` for one night now.")
