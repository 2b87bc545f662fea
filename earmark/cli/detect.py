"""Sound event detection: `detect`."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from earmark.cli.app import Channel, Folder, HelpPanel, app, open_workspace
from earmark.errors import InputError
from earmark.progress import inflect, print_err

if TYPE_CHECKING:
    import pyarrow as pa

    from earmark.runs.event_formats import RavenAudio
    from earmark.runs.event_log import RunInUse
    from earmark.runs.saved_model import ModelConfig
    from earmark.workspace import WorkspaceDir
    from earmark.workspace.versions import Version, VersionKind

RunOrFolder = Annotated[
    str,
    typer.Argument(
        metavar="RUN",
        help="A trained model: a run as NAME, NAME@VERSION or NAME@best, or a run's folder.",
    ),
]
Threshold = Annotated[
    list[str] | None,
    typer.Option(
        metavar="[LABEL=]SCORE",
        help="Detect scores at or above this, from 0 to 1. With LABEL=, for that label only. Can "
        "be repeated. Default: detect.thresholds, or the run's own.",
    ),
]
FalseAlarms = Annotated[
    float | None,
    typer.Option(
        metavar="N",
        help="For a linear probe: use the threshold that is expected to give this many false "
        "alarms an hour, over all labels.",
    ),
]
Store = Annotated[
    bool,
    typer.Option(
        "--store",
        help="Store the events in the workspace, for `earmark sql events_by_night` and the report.",
    ),
]
Station = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="With --store: the name of the recording site. Default: the recorder's prefix or "
        "serial number, or the folder's name.",
    ),
]
Timezone = Annotated[
    str | None,
    typer.Option(
        metavar="ZONE",
        help="The time zone for clock times, such as Europe/Paris or UTC+2. Default: the "
        "recorder's, or for `listen` this machine's.",
    ),
]


@app.command(rich_help_panel=HelpPanel.MODELS)
def detect(
    run: RunOrFolder,
    inputs: Annotated[
        list[str],
        typer.Argument(
            metavar="DS | FILE | FOLDER",
            help="One dataset, or any audio and video files and folders of them.",
        ),
    ],
    split: Annotated[
        Literal["train", "val", "test"] | None,
        typer.Option(help="For a dataset: score only this split. Default: all."),
    ] = None,
    threshold: Threshold = None,
    false_alarms_per_hour: FalseAlarms = None,
    channel: Channel = None,
    format: Annotated[
        Literal["table", "csv", "json", "dcase", "audacity", "raven"],
        typer.Option(
            "--format",
            metavar="FORMAT",
            help="table, csv or json, or as annotations: dcase, audacity or raven.",
        ),
    ] = "table",
    out: Annotated[
        Path | None,
        typer.Option(
            "--out",
            "--output",
            metavar="PATH",
            help="Write here instead of printing: a file for csv, or for audacity and raven a "
            "folder, which gets a file for each recording.",
        ),
    ] = None,
    store: Store = False,
    station: Station = None,
    timezone: Timezone = None,
    time_from: Annotated[
        Literal["name", "metadata"] | None,
        typer.Option(
            help="Read a file's start time only from here. Default: from both, which must agree."
        ),
    ] = None,
    folder: Folder = None,
) -> None:
    """Detect sound events, with their times, in files, folders or a dataset.

    Each event has a start and an end in seconds, a label and a score. If a scan
    of a folder or dataset is stopped, the same command continues it.
    """
    from earmark.audio.clock_time import parse_zone
    from earmark.cli import detect_recordings
    from earmark.report.terminal import print_out
    from earmark.runs import saved_model
    from earmark.runs.detect_folders import Scorer, has_folder
    from earmark.runs.threshold_overrides import ThresholdOverrides
    from earmark.workspace.settings_file import read_settings

    workspace, inputs = open_workspace(folder), list(dict.fromkeys(inputs))
    settings = read_settings(workspace)
    overrides = ThresholdOverrides.from_options(
        threshold or [], false_alarms_per_hour, settings.detect.thresholds
    )
    version, run_folder = resolve_run(workspace, run)
    config = saved_model.read(run_folder)
    thresholds = overrides.apply(config)
    dataset = _resolve_dataset(workspace, inputs)
    if dataset and not version:
        raise InputError("A run's folder is for files. To score a dataset, give the run's name.")
    if split and not dataset:
        raise InputError("--split chooses among a dataset's clips. Leave it out for files.")
    if channel and dataset:
        raise InputError("--channel is for files. For a dataset, give it to `earmark import`.")
    if dataset and (store or timezone or time_from):
        raise InputError(
            f"{dataset} is a dataset, and --store, --timezone and --time-from are for files. "
            f"For a folder, write ./{inputs[0]}."
        )
    if station is not None and not (store and station.strip()):
        raise InputError("--station takes a name for the events that --store keeps. Give both.")
    if out and format == "table" and out.suffix.lower() == ".csv":
        format = "csv"
    _validate_output(format, out, bool(dataset), is_one_file=not (inputs[1:] or has_folder(inputs)))

    raven_files: dict[str, RavenAudio] = {}
    if dataset and version:
        names, events = _detect_in_dataset(workspace, version, dataset, split, config, thresholds)
    else:
        zone = None if timezone is None else parse_zone(timezone)
        scorer = Scorer(run_folder, thresholds, channel, settings.machine.device, zone, time_from)
        for caveat in config.caveats:
            print_err(f"{run} {caveat}")
        stored_as = run_in_use(version, run_folder, config, thresholds) if store else None
        recordings = detect_recordings.scan(workspace, inputs, scorer, stored_as, station)
        # A script that reads a folder's events gets the same columns every time.
        has_clock = any(r.start for r in recordings) or (format != "table" and has_folder(inputs))
        csv = out if format == "csv" else None
        names = [recording.name for recording in recordings]
        events = detect_recordings.events_table(recordings, has_clock, csv)
        if format == "raven":
            raven_files = {r.name: r.raven_audio(channel) for r in recordings}
    if len(events) or format != "table":
        _print_events(events, names, format, out, bool(dataset), raven_files)
    if not len(events):
        is_shared = thresholds != config.thresholds and len(set(thresholds)) == 1
        level = f"{thresholds[0]:g}" if is_shared else "its label's threshold"
        message = (
            f"No event was found: no segment's score reached {level}. Try a lower --threshold."
        )
        (print_out if format == "table" else print_err)(message)


def resolve_run(workspace: "WorkspaceDir", reference: str) -> tuple["Version | None", Path]:
    """The run that an argument names, and its folder. A path to a run's folder has no version."""
    from earmark.runs import catalog, saved_model

    known, folder = _versions_by_name(workspace, "run"), Path(reference)
    is_folder = os.path.isdir(reference)  # noqa: PTH112
    if reference in known:
        if is_folder and saved_model.is_complete(folder):
            raise InputError(
                f'"{reference}" is both a run and a run\'s folder. '
                f"Write {known[reference]} for the run, or ./{reference} for the folder."
            )
    elif is_folder:
        saved_model.read(folder)
        return None, folder
    elif os.sep in reference and reference.partition("@")[0] not in known:
        raise InputError(f'No run "{reference}", and no such folder.')
    run = catalog.find(workspace, reference)
    return run.version, run.folder


def run_in_use(
    version: "Version | None", folder: Path, config: "ModelConfig", thresholds: Sequence[float]
) -> "RunInUse":
    """What `--store` records of a run."""
    from earmark.datasets.catalog import SIMULATED
    from earmark.runs.detect_files import display_name
    from earmark.runs.event_log import RunInUse

    name = version.name if version else display_name(folder.resolve().name)
    number = version.number if version else None
    return RunInUse(name, number, config.labels, thresholds, SIMULATED in config.marks)


def _validate_output(format: str, out: Path | None, is_dataset: bool, is_one_file: bool) -> None:
    from earmark.runs import event_formats

    if out and format == "csv":
        event_formats.validate_csv(out)
    elif out and format in ("audacity", "raven"):
        event_formats.validate_folder(out)
    elif out:
        raise InputError(
            "--out is for --format audacity, raven and csv. Save another format with `> FILE`."
        )
    elif format == "audacity" and (is_dataset or not is_one_file):
        raise InputError("An Audacity track is for one file. Add --out DIR to write one for each.")
    elif format == "raven" and is_dataset:
        raise InputError("A Raven table is for files. Add --out DIR to write one for each clip.")


def _resolve_dataset(workspace: "WorkspaceDir", inputs: Sequence[str]) -> "Version | None":
    """The dataset that the arguments name, or None if they are files and folders."""
    from earmark.workspace import versions

    known = _versions_by_name(workspace, "dataset")
    # `Path.is_file` raises on a very long name.
    first, is_file, is_folder = inputs[0], os.path.isfile, os.path.isdir
    if len(inputs) > 1:
        if datasets := [each for each in inputs if each in known and not is_file(each)]:
            raise InputError(f'"{datasets[0]}" is a dataset. Give one dataset, or only files.')
        return None
    if first in known and is_file(first):
        raise InputError(
            f'"{first}" is both a dataset and a file. '
            f"Write {known[first]} for the dataset, or ./{first} for the file."
        )
    if is_file(first) or (first not in known and is_folder(first)):
        return None
    if is_folder(first):
        print_err(f"Scoring the dataset {known[first]}. For the folder, write ./{first}.")
    if not known:
        raise InputError(f'No file "{first}".')
    try:
        return versions.resolve(workspace, "dataset", first)
    except InputError as error:
        raise InputError(f'No file "{first}". {error}') from None


def _versions_by_name(workspace: "WorkspaceDir", kind: "VersionKind") -> dict[str, "Version"]:
    """Each version under `NAME@N`, and the latest under `NAME` too."""
    from earmark.workspace import versions

    history = versions.history(workspace, kind)
    return {reference: version for version in history for reference in (version.name, str(version))}


def _detect_in_dataset(
    workspace: "WorkspaceDir",
    run: "Version",
    dataset: "Version",
    split: Literal["train", "val", "test"] | None,
    config: "ModelConfig",
    thresholds: tuple[float, ...],
) -> tuple[list[str], "pa.Table"]:
    """The ids of the clips that were scored, and their events."""
    from earmark.datasets import catalog
    from earmark.flows.detect import DetectRequest
    from earmark.orchestration.launch import launch
    from earmark.runs import detection
    from earmark.workspace.settings import JobConfig

    lowest = None if thresholds == config.thresholds else min(thresholds)
    launch(DetectRequest(str(run), str(dataset), split, lowest).job(workspace, JobConfig()))
    clips = catalog.load_clips(workspace, dataset)
    in_split = [clip for clip in clips if split in (None, clip.split)]
    ready = [clip.clip_id for clip in in_split if clip.status == "ready"]
    if n_unusable := len(in_split) - len(ready):
        note = inflect(n_unusable, "[has|have] no usable audio, and [is|are] left out")
        print_err(f"{n_unusable} of the {len(in_split)} clips {note}.")
    if catalog.provenance(workspace, dataset).simulated:
        print_err(f"{dataset} comes from the mock video site, so its events are simulated.")
    inputs = detection.DetectionInputs(run, dataset, split, lowest)
    by_label = dict(zip(config.labels, thresholds, strict=True))
    return ready, detection.stored_events(workspace, inputs, by_label)


def _print_events(
    events: "pa.Table",
    names: Sequence[str],
    format: str,
    out: Path | None,
    is_dataset: bool,
    raven_files: Mapping[str, "RavenAudio"],
) -> None:
    from earmark.report.formats import write_csv
    from earmark.report.terminal import print_out, print_table
    from earmark.runs import event_formats
    from earmark.workspace import filesystem

    titled = events if is_dataset else events.rename_columns({"clip_id": "file"})
    if out and format == "csv":
        event_formats.validate_csv(out)  # Again, since it may have been edited during a long scan.
        with filesystem.atomic_write(out) as tmp, tmp.open("w", encoding="utf-8") as file:
            write_csv(titled, file)
        lines: Iterable[str] = [str(out)]
    elif out:
        as_raven = raven_files if format == "raven" else None
        tracks = event_formats.write_tracks(events, names, out, not is_dataset, as_raven)
        lines = map(str, tracks)
    elif format == "audacity":
        lines = event_formats.audacity(events)
    elif format == "dcase":
        lines = event_formats.dcase(events)
    elif format == "raven":
        lines = event_formats.raven(events, raven_files)
    else:
        print_table(titled, format)
        return
    for line in lines:
        print_out(line)
