"""`evaluate`"""

from typing import Annotated

import typer

from earmark.cli.app import Dataset, Folder, Panel, app, open_workspace


@app.command(rich_help_panel=Panel.MODELS)
def evaluate(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run, as NAME or NAME@VERSION.")],
    dataset: Dataset,
    folder: Folder = None,
) -> None:
    """Score a dataset's test split: AP, AUC, their means, accuracy and Precision@K."""
    from earmark.cli.summaries import evaluation_summary
    from earmark.flows.launch import launch
    from earmark.workspace import versions
    from earmark.workspace.jobs import Job
    from earmark.workspace.settings import Plan

    workspace = open_workspace(folder)
    model = versions.resolve(workspace, "run", run)
    tested = versions.resolve(workspace, "dataset", dataset)
    launch(Job.new(workspace, "evaluate", Plan(), run=str(model), dataset=str(tested)))
    evaluation_summary(workspace, model, tested, per_label=True)
