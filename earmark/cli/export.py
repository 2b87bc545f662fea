"""`export`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from earmark.cli.app import Folder, Panel, app, open_workspace
from earmark.progress import pluralise, print_err


@app.command(rich_help_panel=Panel.DATA)
def export(
    name: Annotated[
        str, typer.Argument(metavar="DS", help="A dataset or, with --as run, a run. NAME[@VERSION]")
    ],
    to: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that is new, or empty.")],
    form: Annotated[
        Literal["audio", "ids", "paths", "run"],
        typer.Option(
            "--as",
            help="audio: a Hugging Face audio folder. ids: addresses and times, to share. "
            "paths: where the audio lies on this machine. run: a copy of a run's folder.",
        ),
    ] = "audio",
    public_host: Annotated[
        list[str] | None,
        typer.Option(metavar="HOST", help="Links to this host hold no secret: write them whole."),
    ] = None,
    folder: Folder = None,
) -> None:
    """Write a dataset and its card for other tools, or copy a run for another machine."""
    from earmark.export.exporting import export_dataset, export_run
    from earmark.report.summaries import SIMULATED
    from earmark.report.terminal import print_out

    workspace = open_workspace(folder)
    if form == "run":
        run, caveats = export_run(workspace, name, to)
        print_out(f"Copied {run} to {to}")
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
