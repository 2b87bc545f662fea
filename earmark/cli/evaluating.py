"""`evaluate` and `compare`"""

from pathlib import Path
from typing import Annotated

import typer

from earmark.cli.app import Dataset, Folder, Format, Panel, Replace, app, open_workspace
from earmark.errors import InputError


@app.command(rich_help_panel=Panel.MODELS)
def evaluate(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run, as NAME or NAME@VERSION.")],
    dataset: Dataset,
    scores: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Any model's clip_id, label, score, to keep as RUN."),
    ] = None,
    replace: Replace = False,
    folder: Folder = None,
) -> None:
    """Score a dataset's test split: AP, AUC, accuracy, Precision@K and false alarms."""
    from earmark.cli.summaries import evaluation_summary
    from earmark.flows.launch import launch
    from earmark.runs import catalog, external
    from earmark.runs.exam import evaluation_id
    from earmark.workspace import versions
    from earmark.workspace.jobs import Job
    from earmark.workspace.settings import Plan

    workspace = open_workspace(folder)
    if scores:
        tested = versions.resolve(workspace, "dataset", dataset)
        model = external.add(workspace, run, tested, scores, replace)
    elif replace:
        raise InputError("--replace is for --scores. Leave it out.")
    else:
        model = versions.resolve(workspace, "run", run)
        tested = versions.resolve(workspace, "dataset", dataset)
        is_stored = evaluation_id(model, tested) in workspace.store.parts("evaluation/")
        if not (is_stored and catalog.is_external(workspace, model)):
            launch(Job.new(workspace, "evaluate", Plan(), run=str(model), dataset=str(tested)))
    evaluation_summary(workspace, model, tested, per_label=True)


@app.command(rich_help_panel=Panel.MODELS)
def compare(
    runs: Annotated[
        list[str],
        typer.Argument(metavar="RUN", help="Runs, or one bare name for all of its versions."),
    ],
    on: Annotated[str, typer.Option(metavar="DS", help="The dataset whose test clips to use.")],
    format: Format = "table",
    folder: Folder = None,
) -> None:
    """Score runs on the same test clips, and say which is better, with paired intervals."""
    from earmark.cli.standings import show_comparison
    from earmark.flows.launch import launch
    from earmark.runs import contest
    from earmark.workspace import versions
    from earmark.workspace.jobs import Job
    from earmark.workspace.settings import Plan

    workspace = open_workspace(folder)
    asked = contest.request(workspace, runs, versions.resolve(workspace, "dataset", on))
    job = Job.new(
        workspace,
        "compare",
        Plan(),
        runs=list(map(str, asked.runs)),
        dataset=str(asked.dataset),
        is_series=asked.is_series,
    )
    show_comparison(workspace, launch(job), format)
