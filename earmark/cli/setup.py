"""`init`"""

from typing import Annotated

import typer

from earmark.cli.app import Folder, Panel, app, open_workspace
from earmark.cli.crawling import SOURCE_HELP
from earmark.errors import InputError
from earmark.progress import counted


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
    from earmark.cli.output import tell
    from earmark.datasets.labels import spellings
    from earmark.sources.addresses import source_named
    from earmark.workspace.settings import Crawl
    from earmark.workspace.settings_file import with_options, write_settings
    from earmark.workspace.starter import starter_settings

    workspace = open_workspace(folder)
    if workspace.settings_file.exists():
        raise InputError(
            f"{workspace.settings_file} is already there. Edit it, or delete it first."
        )
    if not labels:
        if source is not None or nightly is not None:
            raise InputError('Name the sounds to crawl too, as in: earmark init "dog bark" siren')
        write_settings(workspace, {})
        tell(f"Wrote {workspace.settings_file}.")
        tell("Name your sounds in its crawl.labels, then run `earmark pipeline`.")
        return

    chosen = starter_settings(list(spellings(labels).values()), source, nightly)
    rules = with_options(Crawl(), **chosen["crawl"])
    site = source_named(rules.source).name
    write_settings(workspace, chosen)
    tell(f"Wrote {workspace.settings_file}. Each night, its pipeline will")
    videos = counted(rules.nightly or 0, "video[s]")
    tell(f"  crawl {videos} from {site}, of: {'; '.join(rules.labels)}")
    if searches := chosen["pipeline"]["background_searches"]:
        tell(f"  crawl background, to learn what is none of these: {'; '.join(searches)}")
    tell("  clean the labels, train the probe, and report whether it is getting better.")
    tell("Run `earmark schedule`, or `earmark pipeline` for one night now.")
