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
    Replace,
    app,
    open_workspace,
)
from earmark.errors import InputError
from earmark.nn.registry import ModelName, takes_encoder


@app.command(rich_help_panel=HelpPanel.MODELS)
def features(
    dataset: Dataset,
    spec: Annotated[
        ModelName,
        typer.Option(
            metavar="MODEL",
            help="The model whose features to compute: log-mels for walnet and piczak, or "
            "embeddings for probe.",
        ),
    ] = "walnet",
    encoder: Encoder = None,
    folder: Folder = None,
) -> None:
    """Resample a dataset's audio, and cache its log-mels or embeddings.

    `earmark train` does this itself when needed.
    """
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
    name: Annotated[
        str,
        typer.Option("--name", metavar="NAME", help="The name of the new run: the trained model."),
    ],
    model: Model = None,
    encoder: Encoder = None,
    recipe: Annotated[
        Literal["default", "paper"] | None,
        typer.Option(
            help="For piczak: paper trains as published, with no augmentation. Default: "
            "train.recipe, or earmark's own."
        ),
    ] = None,
    val: Annotated[
        str | None,
        typer.Option(
            metavar="DS2", help="Validate on this dataset's validation split. Default: that of DS."
        ),
    ] = None,
    epochs: Epochs = None,
    pooling: Annotated[
        Literal["mean", "max"] | None,
        typer.Option(
            help="How segment scores are pooled into a clip's score. Default: train.pooling, or "
            "mean."
        ),
    ] = None,
    seed: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="The random seed. Default: train.seed, or 0."),
    ] = None,
    replace: Replace = False,
    folder: Folder = None,
) -> None:
    """Train a tagger on a dataset, and keep the epoch with the best validation mAP.

    Training clips that share audio with validation or test clips are left out, to
    prevent data leakage. The defaults are the train settings in earmark.toml.
    """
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
    run: Annotated[
        str,
        typer.Argument(metavar="RUN", help="A trained model, as NAME, NAME@VERSION or NAME@best."),
    ],
    dataset: Dataset,
    scores: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Evaluate another tool's predictions: a CSV with the columns clip_id, label and "
            "score. They are stored under the name RUN.",
        ),
    ] = None,
    replace: Replace = False,
    folder: Folder = None,
) -> None:
    """Evaluate a run on a dataset's test split: mAP, ROC-AUC, accuracy and false alarms.

    Test clips that share audio with the run's training or validation clips are
    left out, to prevent data leakage. The metrics and precision_at_k views keep
    the results.
    """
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
        typer.Argument(
            metavar="RUN",
            help="Runs to compare with the first, or one NAME to compare its versions.",
        ),
    ],
    on: Annotated[str, typer.Option(metavar="DS", help="The dataset whose test split to use.")],
    format: Format = "table",
    folder: Folder = None,
) -> None:
    """Compare runs' mAP on the same test clips, with a paired bootstrap.

    A run is better or worse only if the 95 % confidence interval of the
    difference excludes zero.
    """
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
