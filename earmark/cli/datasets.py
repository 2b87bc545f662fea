"""`import`, `expand` and `corrupt`. They load neither Prefect nor torch."""

from pathlib import Path
from typing import Annotated

import typer

from earmark.cli.app import (
    Channel,
    Dataset,
    Folder,
    NewName,
    OneSplit,
    Panel,
    Replace,
    Seed,
    app,
    open_workspace,
)
from earmark.datasets.readers import formats
from earmark.progress import pluralise, print_err

_UNWIDENED = {
    "whole": "training clip[s] already [covers its|cover their] whole item, and cannot grow.",
    "cut": "training clip[s] [is a file that was|are files that were] already cut, and cannot be "
    "widened. [It is|They are] pending until {fetch} gets [its|their] whole video[s].",
    "unmeasured": "training clip[s] [has a file|have files] of unknown length. Any that were "
    "already cut cannot be widened, and {fetch} gets their whole videos.",
}


@app.command("import", rich_help_panel=Panel.DATA)
def import_(
    format: Annotated[
        str, typer.Argument(metavar="FORMAT", help=f"One of {', '.join(formats())}.")
    ],
    path: Annotated[Path, typer.Argument(metavar="PATH", help="The list, or the folder.")],
    name: NewName,
    split: OneSplit = None,
    folds: Annotated[
        str | None,
        typer.Option(metavar="1,2,3/4/5", help="Official folds for train/validation/test."),
    ] = None,
    validation: Annotated[
        Path | None, typer.Option(metavar="FILE", help="AudioSet: the list to validate on.")
    ] = None,
    classes: Annotated[
        Path | None, typer.Option(metavar="FILE", help="AudioSet: the classes to keep.")
    ] = None,
    audio: Annotated[
        Path | None, typer.Option(metavar="DIR", help="AudioSet: audio that you already have.")
    ] = None,
    channel: Channel = None,
    no_group: Annotated[
        bool, typer.Option("--no-group", help="Do not look for slices of one recording.")
    ] = False,
    seed: Seed = None,
    replace: Replace = False,
    folder: Folder = None,
) -> None:
    """Make a dataset from a list or a folder. Audio stays where it is."""
    from earmark.datasets import importing
    from earmark.datasets.manifest import ImportOptions
    from earmark.report.summaries import print_dataset

    workspace = open_workspace(folder)
    options = ImportOptions(
        split, folds, seed or 0, validation, classes, audio, channel, no_group or None
    )
    spec = importing.import_spec(workspace, name, format, path, options)
    spec.check_name_available(workspace, replace)
    dataset, notes = importing.import_dataset(workspace, spec, path, options)
    for note in notes:
        print_err(note)
    print_dataset(workspace, dataset)


@app.command(rich_help_panel=Panel.DATA)
def expand(
    dataset: Dataset,
    pad: Annotated[float, typer.Option(metavar="SECONDS", help="Seconds to add on each side.")],
    name: NewName,
    replace: Replace = False,
    folder: Folder = None,
) -> None:
    """Make a dataset with wider training clips, and so sparser labels."""
    from earmark import sql
    from earmark.datasets import catalog, transforms
    from earmark.report.summaries import print_dataset
    from earmark.workspace import database

    workspace = open_workspace(folder)
    spec = transforms.expand_spec(catalog.find(workspace, dataset), pad, name)
    spec.check_name_available(workspace, replace)
    widened = (
        spec.version(workspace) if spec.is_done(workspace) else transforms.expand(workspace, spec)
    )
    [stuck] = database.rows(workspace, sql.query("unpadded_clip_counts"), **widened.columns)
    for column, note in _UNWIDENED.items():
        if stuck[column]:
            print_err(pluralise(stuck[column], note).format(fetch=f"`earmark fetch {name}`"))
    print_dataset(workspace, widened)


@app.command(rich_help_panel=Panel.DATA)
def corrupt(
    dataset: Dataset,
    rate: Annotated[
        float,
        typer.Option(metavar="PERCENT", help="False positives plus false negatives, 0 to 100."),
    ],
    name: NewName,
    seed: Seed = None,
    replace: Replace = False,
    folder: Folder = None,
) -> None:
    """Make a dataset in which some training labels have moved to the wrong clips."""
    from earmark import sql
    from earmark.datasets import catalog, corruption
    from earmark.report.summaries import print_dataset
    from earmark.report.terminal import print_out
    from earmark.workspace import database

    workspace = open_workspace(folder)
    spec = corruption.corruption_spec(catalog.find(workspace, dataset), rate, seed or 0, name)
    spec.check_name_available(workspace, replace)
    corrupted = (
        spec.version(workspace) if spec.is_done(workspace) else corruption.corrupt(workspace, spec)
    )
    [labels] = database.rows(workspace, sql.query("corrupted_label_count"), **corrupted.columns)
    moved, total = labels["moved"], labels["total"]
    of = pluralise(total, "training label[s]")
    print_out(f"r = {rate:g} moved {moved} of {of} ({100 * moved / total:.1f} %).")
    print_dataset(workspace, corrupted)
