"""`teach`: store a user's answers, and adapt a run to them."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from earmark.cli.app import Channel, Folder, HelpPanel, app, open_workspace
from earmark.errors import InputError, did_you_mean
from earmark.progress import pluralise, print_err

if TYPE_CHECKING:
    from earmark.runs.catalog import TrainedRun
    from earmark.workspace import WorkspaceDir


@app.command(rich_help_panel=HelpPanel.MODELS)
def teach(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="FILE",
            help="A CSV from `detect` with yes or no in an added column `correct`, Audacity or "
            "Raven labels, or a folder with a subfolder of recordings for each label.",
        ),
    ] = None,
    run: Annotated[
        str | None,
        typer.Option(
            "--run", metavar="RUN", help="The run to fine-tune. Default: pipeline.run, or tagger."
        ),
    ] = None,
    undo: Annotated[
        int | None,
        typer.Option(
            metavar="BATCH",
            help="Withdraw this batch of answers, and fine-tune without it. `earmark sql "
            "answer_batches` lists them.",
        ),
    ] = None,
    channel: Channel = None,
    folder: Folder = None,
) -> None:
    """Fine-tune a run on yes/no answers about your own recordings.

    It makes a new version of the run, and tests it on your answers before and
    after, by cross-validation. A linear probe is fine-tuned, and other models
    only get new thresholds. With no FILE, it uses the answers already stored,
    such as those from `earmark review FILE`.
    """
    from earmark.flows.teach import TeachRequest
    from earmark.orchestration.launch import launch_and_summarise
    from earmark.runs import catalog
    from earmark.workspace.settings import JobConfig
    from earmark.workspace.settings_file import read_settings

    workspace = open_workspace(folder)
    if undo is not None:
        if paths or run:
            raise InputError("--undo takes only a batch's number, which tells the run.")
        run = _take_back(workspace, undo)
    base = catalog.find(workspace, run or read_settings(workspace).pipeline.run)
    if paths:
        _store(workspace, base, paths, channel)
    # A bare name stays bare, so that a retry teaches whichever version is the latest then.
    reference = str(base.version) if run and "@" in run else base.version.name
    launch_and_summarise(TeachRequest(reference).job(workspace, JobConfig()))


def _take_back(workspace: "WorkspaceDir", batch: int) -> str:
    """Returns the name of the batch's run."""
    from earmark.runs import answers

    run, ids = answers.in_batch(workspace, batch)
    if ids:
        answers.take_back(workspace, ids)
    print_err(f"Took back {pluralise(len(ids), 'answer[s]')} of batch {batch}.")
    return run


def _store(
    workspace: "WorkspaceDir", run: "TrainedRun", paths: Sequence[Path], channel: int | None
) -> None:
    from earmark.runs import answers, saved_model
    from earmark.runs.answer_files import AnswerReader
    from earmark.runs.detect_files import display_name

    name, given = run.version.name, AnswerReader(workspace, run, channel).read(paths)
    usable = answers.with_audio(workspace, answers.current(workspace, name))
    stored = {(answers.span_key(answer), answer.correct) for answer in usable}
    if stored >= {(answers.span_key(answer), answer.correct) for answer in given}:
        print_err("These answers are stored already.")
        return
    origin = ", ".join(display_name(str(path.absolute())) for path in paths)
    batch = answers.add(workspace, str(run.version), given, origin)[0].batch
    n_yes = sum(answer.correct for answer in given)
    print_err(
        f"Stored {n_yes} yes and {len(given) - n_yes} no as batch {batch}. "
        f"`earmark teach --undo {batch}` takes them back."
    )
    for label in dict.fromkeys(a.label for a in given if a.label not in run.config.labels):
        print_err(f'"{label}" is a new label.{did_you_mean(label, run.config.labels)}')
    if not saved_model.can_fine_tune(run.folder):
        print_err(
            f"Only the thresholds of {run.version} can be adapted to them. A newly trained linear "
            "probe "
            "is fine-tuned too."
        )
