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
    from earmark.flows.evaluate import EvaluateRequest
    from earmark.orchestration.launch import launch
    from earmark.report.summaries import print_evaluation
    from earmark.runs import catalog, external
    from earmark.runs.evaluation_plan import evaluation_id
    from earmark.workspace import versions
    from earmark.workspace.settings import JobConfig

    workspace = open_workspace(folder)
    if scores:
        tested = versions.resolve(workspace, "dataset", dataset)
        model = external.import_scores(workspace, run, tested, scores, replace)
    elif replace:
        raise InputError("--replace is for --scores. Leave it out.")
    else:
        model = versions.resolve(workspace, "run", run)
        tested = versions.resolve(workspace, "dataset", dataset)
        is_stored = evaluation_id(model, tested) in workspace.store.parts("evaluation/")
        if not (is_stored and catalog.is_external(workspace, model)):
            launch(EvaluateRequest(str(model), str(tested)).job(workspace, JobConfig()))
    print_evaluation(workspace, model, tested, per_label=True)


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
    from earmark.flows.compare import CompareRequest
    from earmark.orchestration.launch import launch
    from earmark.report.summaries import print_comparison
    from earmark.runs import comparison_plan
    from earmark.workspace import versions
    from earmark.workspace.settings import JobConfig

    workspace = open_workspace(folder)
    inputs = comparison_plan.resolve_inputs(
        workspace, runs, versions.resolve(workspace, "dataset", on)
    )
    request = CompareRequest(list(map(str, inputs.runs)), str(inputs.dataset), inputs.is_series)
    print_comparison(workspace, launch(request.job(workspace, JobConfig())).name, format)
