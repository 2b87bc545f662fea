"""Importing and deriving datasets: `import`, `expand`, `corrupt`, `mix` and `events`."""

from pathlib import Path
from typing import Annotated

import typer

from earmark.cli.app import (
    Channel,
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
from earmark.datasets.readers import formats
from earmark.progress import pluralise, print_err

_UNPADDED_NOTES = {
    "whole": "training clip[s] already [covers its|cover their] whole item, and cannot grow.",
    "cut": "training clip[s] [is a file that was|are files that were] already cut, and cannot be "
    "widened. [It is|They are] pending until {fetch} gets [its|their] whole video[s].",
    "unmeasured": "training clip[s] [has a file|have files] of unknown length. Any that were "
    "already cut cannot be widened, and {fetch} gets their whole videos.",
}


@app.command("import", rich_help_panel=HelpPanel.DATA)
def import_(
    format: Annotated[
        str, typer.Argument(metavar="FORMAT", help=f"One of {', '.join(formats())}.")
    ],
    path: Annotated[Path, typer.Argument(metavar="PATH", help="The manifest file, or the folder.")],
    name: NewName,
    split: OneSplit = None,
    folds: Annotated[
        str | None,
        typer.Option(
            metavar="1,2,3/4/5",
            help="Split by the dataset's official folds, given as train/validation/test.",
        ),
    ] = None,
    validation: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="For audioset: a manifest of validation clips, in Google's format. Default: "
            "they are drawn from the other clips.",
        ),
    ] = None,
    classes: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="For audioset: a file of the class ids or names to keep. Default: all.",
        ),
    ] = None,
    audio: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="For audioset: a folder of audio that you already downloaded."
        ),
    ] = None,
    channel: Channel = None,
    no_group: Annotated[
        bool,
        typer.Option(
            "--no-group",
            help="Do not detect files that are slices of one recording. They may then get "
            "different splits.",
        ),
    ] = False,
    seed: Seed = None,
    replace: Replace = False,
    folder: Folder = None,
) -> None:
    """Make a dataset from a manifest, a folder or a published dataset.

    Audio is read in place, never copied. `earmark fetch` downloads any that is
    given by URL. Clips of one recording share a split, to prevent data leakage.

    - csv: a manifest with the columns source and labels, and optionally start,
      end, split and group.
    - folder: a subfolder of audio files for each label.
    - audioset: Google's CSV files.
    - esc, esc10, tut2016, urbansound8k: the unpacked download.
    """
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
    pending = "A file is pending until a command first reads it, and a URL until `earmark fetch`."
    print_dataset(workspace, dataset, if_pending=pending)


@app.command(rich_help_panel=HelpPanel.DATA)
def expand(
    dataset: Dataset,
    pad: Annotated[
        float, typer.Option(metavar="SECONDS", help="Seconds to add on each side of a clip.")
    ],
    name: NewName,
    replace: Replace = False,
    folder: Folder = None,
) -> None:
    """Make a dataset with wider training clips, to lower label density.

    Each training clip is extended within its recording, and keeps its labels.
    Validation and test clips do not change.
    """
    from earmark import sql
    from earmark.datasets import catalog, transforms
    from earmark.report.summaries import print_dataset
    from earmark.workspace import database

    workspace = open_workspace(folder)
    spec = transforms.expand_spec(catalog.find(workspace, dataset), pad, name)
    expanded = spec.get_or_make(workspace, replace, transforms.expand)
    [unpadded] = database.rows(workspace, sql.query("unpadded_clip_counts"), **expanded.columns)
    for column, note in _UNPADDED_NOTES.items():
        if unpadded[column]:
            print_err(pluralise(unpadded[column], note).format(fetch=f"`earmark fetch {name}`"))
    print_dataset(workspace, expanded)


@app.command(rich_help_panel=HelpPanel.DATA)
def corrupt(
    dataset: Dataset,
    rate: Annotated[
        float,
        typer.Option(
            metavar="PERCENT",
            help="False positives plus false negatives, as a percentage of the training labels, "
            "from 0 to 100. A rate of 30 moves 15 % of them.",
        ),
    ],
    name: NewName,
    seed: Seed = None,
    replace: Replace = False,
    folder: Folder = None,
) -> None:
    """Make a dataset with added label noise, by moving training labels to wrong clips.

    Validation and test clips do not change. The moved_labels view lists each
    change.
    """
    from earmark import sql
    from earmark.datasets import catalog, corruption
    from earmark.report.summaries import print_dataset
    from earmark.report.terminal import print_out
    from earmark.workspace import database

    workspace = open_workspace(folder)
    spec = corruption.corruption_spec(catalog.find(workspace, dataset), rate, seed or 0, name)
    corrupted = spec.get_or_make(workspace, replace, corruption.corrupt)
    [labels] = database.rows(workspace, sql.query("corrupted_label_count"), **corrupted.columns)
    moved, total = labels["moved"], labels["total"]
    of_total = pluralise(total, "training label[s]")
    print_out(f"r = {rate:g} moved {moved} of {of_total} ({100 * moved / total:.1f} %).")
    print_dataset(workspace, corrupted)


@app.command(rich_help_panel=HelpPanel.DATA)
def mix(
    dataset: Dataset,
    background: Annotated[
        list[str],
        typer.Option(
            metavar="DS2", help="The dataset to add. Its labels are dropped. Can be repeated."
        ),
    ],
    name: NewName,
    replace: Replace = False,
    folder: Folder = None,
) -> None:
    """Make a dataset with another dataset's clips added as background (negatives).

    Background teaches a model what to ignore, and is used to count false alarms.
    Clips that share a label, item or group with DS are left out.
    """
    from earmark.datasets import catalog, transforms
    from earmark.report.summaries import print_dataset

    workspace = open_workspace(folder)
    parent, *backgrounds = (catalog.find(workspace, each) for each in (dataset, *background))
    spec = transforms.mix_spec(parent, backgrounds, name)
    spec.check_name_available(workspace, replace)
    mixed = transforms.mix(workspace, spec, backgrounds)
    n_clips = {
        each: len(catalog.stored_table(workspace, each)) for each in (mixed, parent, *backgrounds)
    }
    if n_dropped := sum(n_clips[each] for each in {parent, *backgrounds}) - n_clips[mixed]:
        note = "background clip[s] [shares|share] a label, item or group, and [was|were] left out."
        print_err(pluralise(n_dropped, note))
    print_dataset(workspace, mixed)


@app.command(rich_help_panel=HelpPanel.DATA)
def events(
    path: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="A CSV with the columns source, start, end and label, or DCASE, Audacity or "
            "Raven annotations.",
        ),
    ],
    folder: Folder = None,
) -> None:
    """Import ground-truth event times, to measure label density and detection.

    `earmark sql density` and `earmark sql localisation` use them. Training does
    not.
    """
    from earmark.datasets.annotations import import_events
    from earmark.report.terminal import print_out

    imported = import_events(open_workspace(folder), path)
    n_events, items = (
        sum(bool(event.label) for event in imported),
        {event.item_id for event in imported},
    )
    found = f"{pluralise(n_events, 'event[s]')} in {pluralise(len(items), 'item[s]')}"
    print_out(f"{found}. Try `earmark sql density`.")
