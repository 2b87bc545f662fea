"""Sound event detection: `detect`."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from earmark.cli.app import Channel, Folder, HelpPanel, app, open_workspace
from earmark.errors import InputError
from earmark.progress import inflect, print_err, progress

if TYPE_CHECKING:
    import pyarrow as pa

    from earmark.runs.detection import DetectionInputs
    from earmark.workspace import WorkspaceDir
    from earmark.workspace.versions import Version, VersionKind


@app.command(rich_help_panel=HelpPanel.MODELS)
def detect(
    run: Annotated[
        str, typer.Argument(metavar="RUN", help="A run, as NAME or NAME@VERSION, or its folder.")
    ],
    inputs: Annotated[
        list[str], typer.Argument(metavar="DS | FILE", help="A dataset, or audio and video files.")
    ],
    split: Annotated[
        Literal["train", "val", "test"] | None, typer.Option(help="Only this split of the dataset.")
    ] = None,
    threshold: Annotated[
        list[str] | None,
        typer.Option(metavar="[LABEL=]SCORE", help="From 0 to 1, for one label or for them all."),
    ] = None,
    false_alarms_per_hour: Annotated[
        float | None,
        typer.Option(metavar="N", help="For a probe: the threshold that allows this many, in all."),
    ] = None,
    channel: Channel = None,
    format: Annotated[
        Literal["table", "csv", "json", "dcase", "audacity"],
        typer.Option(help="How to print the events."),
    ] = "table",
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write an Audacity track here for each file or clip."),
    ] = None,
    folder: Folder = None,
) -> None:
    """Find when each sound occurs, in a dataset or in audio and video files."""
    from earmark.report.terminal import print_out
    from earmark.runs import event_formats, saved_model
    from earmark.runs.detection import DetectionInputs
    from earmark.runs.threshold_overrides import ThresholdOverrides
    from earmark.workspace.settings_file import read_settings

    workspace, inputs = open_workspace(folder), list(dict.fromkeys(inputs))
    overrides = ThresholdOverrides.from_options(
        threshold or [], false_alarms_per_hour, read_settings(workspace).detect.thresholds
    )
    version, run_folder = _resolve_run(workspace, run)
    config = saved_model.read(run_folder)
    thresholds = overrides.apply(config)
    dataset = _resolve_dataset(workspace, inputs)
    if dataset and not version:
        raise InputError("A run's folder is for files. To score a dataset, give the run's name.")
    if split and not dataset:
        raise InputError("--split chooses among a dataset's clips. Leave it out for files.")
    if channel and dataset:
        raise InputError("--channel is for files. For a dataset, give it to `earmark import`.")
    if out:
        if format != "audacity":
            raise InputError("--out is for --format audacity. Save another format with `> FILE`.")
        event_formats.validate_folder(out)
    elif format == "audacity" and (dataset or len(inputs) > 1):
        raise InputError("An Audacity track is for one file. Add --out DIR to write one for each.")

    if dataset and version:
        lowest = None if thresholds == config.thresholds else min(thresholds)
        selection = DetectionInputs(version, dataset, split, lowest)
        by_label = dict(zip(config.labels, thresholds, strict=True))
        names, events = _detect_in_dataset(workspace, selection, by_label)
    else:
        for caveat in config.caveats:
            print_err(f"{run} {caveat}")
        names, events = _detect_in_files(workspace, run_folder, inputs, thresholds, channel)
    if len(events) or format != "table":
        _print_events(events, names, format, out, "clip_id" if dataset else "file")
    if not len(events):
        is_shared = thresholds != config.thresholds and len(set(thresholds)) == 1
        level = f"{thresholds[0]:g}" if is_shared else "its label's threshold"
        message = (
            f"No event was found: no segment's score reached {level}. Try a lower --threshold."
        )
        (print_out if format == "table" else print_err)(message)


def _resolve_run(workspace: "WorkspaceDir", reference: str) -> tuple["Version | None", Path]:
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


def _resolve_dataset(workspace: "WorkspaceDir", inputs: Sequence[str]) -> "Version | None":
    """The dataset that the arguments name, or None if they are files."""
    from earmark.workspace import versions

    known = _versions_by_name(workspace, "dataset")
    first, is_file = inputs[0], os.path.isfile  # `Path.is_file` raises on a very long name.
    if len(inputs) > 1:
        if datasets := [each for each in inputs if each in known and not is_file(each)]:
            raise InputError(f'"{datasets[0]}" is a dataset. Give one dataset, or only files.')
        return None
    if first in known and is_file(first):
        raise InputError(
            f'"{first}" is both a dataset and a file. '
            f"Write {known[first]} for the dataset, or ./{first} for the file."
        )
    if is_file(first):
        return None
    if first not in known and os.path.isdir(first):  # noqa: PTH112
        raise InputError(f"{first} is a folder. Name the files in it, as in {Path(first, '*')}.")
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
    workspace: "WorkspaceDir", inputs: "DetectionInputs", thresholds: Mapping[str, float]
) -> tuple[list[str], "pa.Table"]:
    """The ids of the clips that were scored, and their events."""
    from earmark.datasets import catalog
    from earmark.flows.detect import DetectRequest
    from earmark.orchestration.launch import launch
    from earmark.runs import detection
    from earmark.workspace.settings import JobConfig

    request = DetectRequest(str(inputs.run), str(inputs.dataset), inputs.split, inputs.threshold)
    launch(request.job(workspace, JobConfig()))
    clips = catalog.load_clips(workspace, inputs.dataset)
    in_split = [clip for clip in clips if inputs.split in (None, clip.split)]
    ready = [clip.clip_id for clip in in_split if clip.status == "ready"]
    if n_unusable := len(in_split) - len(ready):
        note = inflect(n_unusable, "[has|have] no usable audio, and [is|are] left out")
        print_err(f"{n_unusable} of the {len(in_split)} clips {note}.")
    if catalog.provenance(workspace, inputs.dataset).simulated:
        print_err(f"{inputs.dataset} comes from the sandbox, so its events are simulated.")
    return ready, detection.stored_events(workspace, inputs, thresholds)


def _detect_in_files(
    workspace: "WorkspaceDir",
    run_folder: Path,
    files: Sequence[str],
    thresholds: Sequence[float],
    channel: int | None,
) -> tuple[list[str], "pa.Table"]:
    """The names of the files that could be read, and their events."""
    import pyarrow as pa

    from earmark.audio.decode import UnreadableAudioError
    from earmark.runs.detect_files import detect_file, display_name
    from earmark.workspace.settings_file import read_settings

    device, events = read_settings(workspace).machine.device, {}
    what = f"{len(files)} files" if len(files) > 1 else display_name(files[0])
    with progress(f"Listening to {what}", len(files)) as advance:
        for file in files:
            try:
                events[display_name(file)] = detect_file(
                    file, run_folder, thresholds, channel, device
                )
            except UnreadableAudioError as reason:
                print_err(f"{display_name(file)} {reason}.")
            advance(1)
    if not events:
        raise InputError("No file held sound that could be read.")
    return list(events), pa.concat_tables(events.values())


def _print_events(
    events: "pa.Table", names: Sequence[str], format: str, out: Path | None, name_column: str
) -> None:
    from earmark.report.terminal import print_out, print_table
    from earmark.runs import event_formats

    if out:
        tracks = event_formats.write_tracks(events, names, out, are_files=name_column == "file")
        lines: Iterator[str] = map(str, tracks)
    elif format == "audacity":
        lines = event_formats.audacity(events)
    elif format == "dcase":
        lines = event_formats.dcase(events)
    else:
        print_table(events.rename_columns({"clip_id": name_column}), format)
        return
    for line in lines:
        print_out(line)
