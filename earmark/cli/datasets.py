"""Making datasets: `import`, `expand`, `corrupt`, `mix`, `audit`, `clean`, `export`, `events`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from earmark.cli.app import (
    Channel,
    Dataset,
    Encoder,
    Folder,
    HelpPanel,
    NewName,
    OneSplit,
    Replace,
    Seed,
    app,
    open_workspace,
)
from earmark.cli.detect import resolve_run
from earmark.datasets.readers import formats
from earmark.progress import pluralise, print_err

if TYPE_CHECKING:
    from earmark.orchestration.flow import Request
    from earmark.workspace import WorkspaceDir


_UNPADDED_NOTES = {
    "whole": "training clip[s] already [covers its|cover their] whole item, and cannot grow.",
    "cut": "training clip[s] [is a file that was|are files that were] already cut, and cannot be "
    "widened. [It is|They are] pending until {fetch} gets [its|their] whole video[s].",
    "unmeasured": "training clip[s] [has a file|have files] of unknown length. Any that were "
    "already cut cannot be widened, and {fetch} gets their whole videos.",
}
Curated = Annotated[
    str | None,
    typer.Option(
        metavar="DS2",
        help="A dataset with correct labels. Its training clips are added as trusted examples.",
    ),
]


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
def audit(
    dataset: Dataset, curated: Curated = None, encoder: Encoder = None, folder: Folder = None
) -> None:
    """Find label noise: rank training labels by the probability of a label error.

    The dataset does not change. The results go to the audit view, and `earmark
    clean` acts on them.
    """
    from earmark.flows.audit import AuditRequest

    workspace = open_workspace(folder)
    dataset = _versioned_name(workspace, dataset)
    curated = None if curated is None else _versioned_name(workspace, curated)
    _launch_with_encoder(workspace, AuditRequest(dataset, curated), encoder)


@app.command(rich_help_panel=HelpPanel.DATA)
def clean(
    dataset: Dataset,
    name: NewName,
    curated: Curated = None,
    encoder: Encoder = None,
    replace: Replace = False,
    folder: Folder = None,
) -> None:
    """Make a dataset without label noise or duplicates, with long clips trimmed.

    It runs `audit`, drops the training labels that are probably wrong and the
    duplicate clips, and trims long clips to their sound. Annotators' majority
    votes overrule the audit. Validation and test clips do not change. The
    decisions view gives each reason.
    """
    from earmark.flows.clean import CleanRequest

    workspace = open_workspace(folder)
    dataset = _versioned_name(workspace, dataset)
    curated = None if curated is None else _versioned_name(workspace, curated)
    _launch_with_encoder(workspace, CleanRequest(dataset, name, curated), encoder, replace)


@app.command(rich_help_panel=HelpPanel.DATA)
def export(
    name: Annotated[
        str,
        typer.Argument(
            metavar="DS | RUN",
            help="A dataset or, with --as run, onnx or answers, a run. Either is NAME or "
            "NAME@VERSION.",
        ),
    ],
    to: Annotated[
        Path, typer.Argument(metavar="DIR", help="The folder to write. It must be new or empty.")
    ],
    form: Annotated[
        Literal["audio", "ids", "paths", "run", "onnx", "answers"],
        typer.Option(
            "--as",
            metavar="FORM",
            help="Datasets take audio, ids or paths, and runs the rest. audio: a Hugging Face "
            "audio folder. ids: a manifest of URLs and "
            "times, to share. paths: a manifest of files on this machine. run: a "
            "copy of the run's folder. onnx: a model for onnxruntime, which needs no torch. "
            "answers: its answers from `teach`, with their audio.",
        ),
    ] = "audio",
    public_host: Annotated[
        list[str] | None,
        typer.Option(
            metavar="HOST",
            help="Write this host's URLs in full. By default, a URL that may hold a secret is "
            "withheld. Can be repeated.",
        ),
    ] = None,
    folder: Folder = None,
) -> None:
    """Export a dataset with its dataset card, or a run for another machine."""
    from earmark.export.exporting import export_answers, export_dataset, export_run
    from earmark.report.summaries import SIMULATED
    from earmark.report.terminal import print_out

    workspace = open_workspace(folder)
    if form == "answers":
        print_out(f"Wrote {pluralise(export_answers(workspace, name, to), 'answer[s]')} to {to}")
        return
    if form in ("run", "onnx"):
        version, run_folder = resolve_run(workspace, name)
        caveats = export_run(workspace, version or run_folder, to, form)
        print_out(f"{'Copied' if form == 'run' else 'Exported'} {version or name} to {to}")
        for caveat in caveats:
            print_err(f"  It {caveat}")
        return
    contents = export_dataset(workspace, name, to, form, public_host or ())
    written = f"{len(contents.entries)} of {pluralise(contents.n_total, 'clip[s]')}"
    print_out(f"Wrote {written} of {contents.dataset} to {to}{SIMULATED * contents.simulated}")
    for reason, clips in contents.left_out.most_common():
        print_err(f"  {clips} left out: {reason}.")
    for note in contents.notes:
        print_err(f"  {note}")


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


def _versioned_name(workspace: "WorkspaceDir", dataset: str) -> str:
    """`NAME@VERSION`, so that a retry of the job uses the same version."""
    from earmark.datasets import catalog

    return str(catalog.find(workspace, dataset))


def _launch_with_encoder(
    workspace: "WorkspaceDir", request: "Request", encoder: str | None, replace: bool = False
) -> None:
    from earmark.orchestration.launch import launch_and_summarise
    from earmark.workspace.settings import JobConfig
    from earmark.workspace.settings_file import read_settings, with_options

    config = JobConfig(train=with_options(read_settings(workspace).train, encoder=encoder))
    launch_and_summarise(request.job(workspace, config, replace=replace))
