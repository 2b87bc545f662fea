"""Training and evaluating models: `features`, `train`, `evaluate` and `compare`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from earmark.cli.app import (
    Dataset,
    Encoder,
    Epochs,
    Folder,
    Format,
    HelpPanel,
    Model,
    NewName,
    Replace,
    Seed,
    app,
    open_workspace,
)
from earmark.errors import InputError
from earmark.nn.registry import ModelName, takes_encoder


@app.command(rich_help_panel=HelpPanel.MODELS)
def features(
    dataset: Dataset,
    spec: Annotated[
        ModelName, typer.Option(metavar="MODEL", help="Which model's features.")
    ] = "walnet",
    encoder: Encoder = None,
    folder: Folder = None,
) -> None:
    """Resample a dataset's audio, and cache its log-mels or embeddings."""
    from earmark.datasets import catalog
    from earmark.flows.features import FeaturesRequest
    from earmark.orchestration.launch import launch_and_summarise
    from earmark.workspace.settings import JobConfig
    from earmark.workspace.settings_file import read_settings, with_options

    workspace = open_workspace(folder)
    version = catalog.find(workspace, dataset)
    _check_takes_encoder(encoder, spec, "--spec")
    config = JobConfig(train=with_options(read_settings(workspace).train, encoder=encoder))
    launch_and_summarise(FeaturesRequest(str(version), spec).job(workspace, config))


@app.command(rich_help_panel=HelpPanel.MODELS)
def train(
    dataset: Dataset,
    name: NewName,
    model: Model = None,
    encoder: Encoder = None,
    recipe: Annotated[
        Literal["default", "paper"] | None,
        typer.Option(help="For piczak: our way of training it, or the published one."),
    ] = None,
    val: Annotated[
        str | None,
        typer.Option(metavar="DS2", help="Choose the epoch on this one's validation split."),
    ] = None,
    epochs: Epochs = None,
    pooling: Annotated[
        Literal["mean", "max"] | None, typer.Option(help="How segments make a clip's score.")
    ] = None,
    seed: Seed = None,
    replace: Replace = False,
    folder: Folder = None,
) -> None:
    """Train a model, and keep its best epoch on the validation split."""
    from earmark.datasets import catalog
    from earmark.flows.train import TrainRequest
    from earmark.orchestration.launch import launch_and_summarise
    from earmark.workspace.settings import JobConfig
    from earmark.workspace.settings_file import read_settings, with_options

    workspace = open_workspace(folder)
    options = {"model": model, "recipe": recipe, "epochs": epochs, "pooling": pooling, "seed": seed}
    settings = with_options(read_settings(workspace).train, **options, encoder=encoder)
    _check_takes_encoder(encoder, settings.model, "--model")
    dataset, val = (str(catalog.find(workspace, each)) for each in (dataset, val or dataset))
    request = TrainRequest(dataset, val, name)
    launch_and_summarise(request.job(workspace, JobConfig(train=settings), replace=replace))


@app.command(rich_help_panel=HelpPanel.MODELS)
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
    from earmark.report.summaries import print_evaluation, print_operating_points
    from earmark.runs import best_version, catalog, external
    from earmark.runs.evaluation_plan import evaluation_id
    from earmark.workspace import versions
    from earmark.workspace.settings import JobConfig

    workspace = open_workspace(folder)
    if scores:
        test_set = versions.resolve(workspace, "dataset", dataset)
        version = external.import_scores(workspace, run, test_set, scores, replace)
    elif replace:
        raise InputError("--replace is for --scores. Leave it out.")
    else:
        version = best_version.resolve(workspace, run)
        test_set = versions.resolve(workspace, "dataset", dataset)
        is_stored = evaluation_id(version, test_set) in workspace.store.parts("evaluation/")
        if not (is_stored and catalog.is_external(workspace, version)):
            launch(EvaluateRequest(str(version), str(test_set)).job(workspace, JobConfig()))
    print_evaluation(workspace, version, test_set, per_label=True)
    print_operating_points(workspace, version)


@app.command(rich_help_panel=HelpPanel.MODELS)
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


def _check_takes_encoder(encoder: str | None, model: str, option: str) -> None:
    if encoder and not takes_encoder(model):
        raise InputError(f"{model} uses no encoder. Leave --encoder out, or add {option} probe.")
