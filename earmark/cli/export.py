"""Writing a dataset or a run to a folder: `export`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from earmark.cli.app import Folder, HelpPanel, app, open_workspace
from earmark.cli.detect import resolve_run
from earmark.progress import pluralise, print_err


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
