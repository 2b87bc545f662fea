"""`study` and `events`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from earmark.cli.app import Folder, Panel, Replace, app, open_workspace
from earmark.cli.trying import Backgrounds, Distractors, Sounds
from earmark.errors import InputError


@app.command(rich_help_panel=Panel.MODELS)
def study(
    kind: Annotated[
        Literal["density", "corruption", "wild"],
        typer.Argument(metavar="KIND", help="density, corruption or wild."),
    ],
    dataset: Annotated[
        str | None,
        typer.Argument(metavar="DS", help="The curated dataset. Otherwise the sandbox's."),
    ] = None,
    crawl: Annotated[
        str | None, typer.Option(metavar="DS2", help="For wild: the crawled dataset.")
    ] = None,
    rates: Annotated[
        str | None,
        typer.Option(metavar="0,10,30", help="For corruption. Otherwise the paper's ten."),
    ] = None,
    model: Annotated[Literal["walnet"] | None, typer.Option(help="The network.")] = None,
    seeds: Annotated[int, typer.Option(min=1, metavar="N", help="Runs per condition.")] = 3,
    epochs: Annotated[int | None, typer.Option(metavar="N", help="Passes over the clips.")] = None,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="Otherwise its kind.")
    ] = None,
    fetch: Annotated[bool, typer.Option("--fetch", help="Download missing audio first.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show the runs, the download and the disk.")
    ] = False,
    sounds: Sounds = None,
    backgrounds: Backgrounds = None,
    distractors: Distractors = None,
    per_label: Annotated[
        int | None, typer.Option(min=2, metavar="N", help="The sandbox's clips per label: 12.")
    ] = None,
    replace: Replace = False,
    folder: Folder = None,
) -> None:
    """Run one of the weak-label paper's experiments, with several seeds."""
    from earmark.cli import studying
    from earmark.sandbox import stand_ins
    from earmark.studies.design import parse_rates
    from earmark.workspace.settings import Plan
    from earmark.workspace.settings_file import read_settings, with_options

    if dataset and (sounds or backgrounds or distractors or per_label):
        raise InputError("Those options shape the sandbox. Give them or a dataset, but not both.")
    if bool(crawl) != bool(dataset and kind == "wild"):
        raise InputError("Only the wild study takes two datasets: `study wild DS --crawl DS2`.")
    if rates is not None and kind != "corruption":
        raise InputError("Only the corruption study takes --rates.")

    workspace = open_workspace(folder)
    plan = Plan(train=with_options(read_settings(workspace).train, model=model, epochs=epochs))
    design: dict[str, object] = {"name": name or kind, "kind": kind, "seeds": seeds}
    if kind == "corruption":
        design["rates"] = parse_rates(rates)
    asked = studying.Asked(workspace, plan, design, replace, dry_run)
    if dataset:
        studying.on_datasets(asked, dataset, crawl, fetch)
    else:
        sandbox = stand_ins.design(sounds, backgrounds, distractors, per_label or 12)
        studying.on_the_sandbox(asked, sandbox)


@app.command(rich_help_panel=Panel.DATA)
def events(
    path: Annotated[
        Path, typer.Argument(metavar="FILE", help="A list of source, start, end and label.")
    ],
    folder: Folder = None,
) -> None:
    """Import known event times, to measure label density and localisation against."""
    from earmark.cli.output import tell
    from earmark.datasets.events import import_events

    known = import_events(open_workspace(folder), path)
    timed, items = sum(bool(event.label) for event in known), {event.item_id for event in known}
    tell(f"{timed} events in {len(items)} items. Try `earmark sql density`.")
