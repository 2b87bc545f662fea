"""`detect`"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from earmark.cli.app import Channel, Folder, Panel, app, open_workspace
from earmark.errors import InputError
from earmark.progress import inflect, print_err, progress

if TYPE_CHECKING:
    import pyarrow as pa

    from earmark.runs.detection import DetectionInputs
    from earmark.workspace import WorkspaceDir


@app.command(rich_help_panel=Panel.MODELS)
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
        float | None,
        typer.Option(metavar="SCORE", help="From 0 to 1, in place of each label's own threshold."),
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
    from earmark.cli.names_or_paths import dataset_among, run_at
    from earmark.report.terminal import print_out
    from earmark.runs import event_formats, saved_model
    from earmark.runs.detection import DetectionInputs

    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"--threshold is a score from 0 to 1, not {threshold:g}.")
    workspace, inputs = open_workspace(folder), list(dict.fromkeys(inputs))
    version, run_folder = run_at(workspace, run)
    dataset = dataset_among(workspace, inputs)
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
        names, events = _in_dataset(workspace, DetectionInputs(version, dataset, split, threshold))
    else:
        for caveat in saved_model.read(run_folder).caveats:
            print_err(f"{run} {caveat}")
        names, events = _in_files(workspace, run_folder, inputs, threshold, channel)
    if len(events) or format != "table":
        _print(events, names, format, out, "clip_id" if dataset else "file")
    if not len(events):
        bar = "its label's threshold" if threshold is None else f"{threshold:g}"
        none = f"No event was found: no segment's score reached {bar}. Try a lower --threshold."
        (print_out if format == "table" else print_err)(none)


def _in_dataset(
    workspace: "WorkspaceDir", choice: "DetectionInputs"
) -> tuple[list[str], "pa.Table"]:
    from earmark.datasets import catalog
    from earmark.flows.detect import DetectRequest
    from earmark.orchestration.launch import launch
    from earmark.runs import detection
    from earmark.workspace.settings import JobConfig

    request = DetectRequest(str(choice.run), str(choice.dataset), choice.split, choice.threshold)
    launch(request.job(workspace, JobConfig()))
    clips = catalog.load_clips(workspace, choice.dataset)
    chosen = [clip for clip in clips if choice.split in (None, clip.split)]
    ready = [clip.clip_id for clip in chosen if clip.status == "ready"]
    if left_out := len(chosen) - len(ready):
        lack = inflect(left_out, "[has|have] no usable audio, and [is|are] left out")
        print_err(f"{left_out} of the {len(chosen)} clips {lack}.")
    if catalog.provenance(workspace, choice.dataset).simulated:
        print_err(f"{choice.dataset} comes from the sandbox, so its events are simulated.")
    return ready, detection.stored_events(workspace, choice)


def _in_files(
    workspace: "WorkspaceDir",
    run_folder: Path,
    files: Sequence[str],
    threshold: float | None,
    channel: int | None,
) -> tuple[list[str], "pa.Table"]:
    import pyarrow as pa

    from earmark.audio.decode import UnreadableAudioError
    from earmark.runs.detect_files import detect_file, display_name
    from earmark.workspace.settings_file import read_settings

    device, found = read_settings(workspace).machine.device, {}
    what = f"{len(files)} files" if len(files) > 1 else display_name(files[0])
    with progress(f"Listening to {what}", len(files)) as advance:
        for file in files:
            try:
                found[display_name(file)] = detect_file(
                    file, run_folder, threshold, channel, device
                )
            except UnreadableAudioError as reason:
                print_err(f"{display_name(file)} {reason}.")
            advance(1)
    if not found:
        raise InputError("No file held sound that could be read.")
    return list(found), pa.concat_tables(found.values())


def _print(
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
