"""`features`, `train` and `pipeline`"""

from typing import Annotated, Literal

import typer

from earmark.cli.app import (
    Dataset,
    Encoder,
    Epochs,
    Folder,
    Model,
    NewName,
    Panel,
    Replace,
    Seed,
    app,
    open_workspace,
)
from earmark.errors import InputError
from earmark.nn.registry import ModelName, takes_encoder


@app.command(rich_help_panel=Panel.MODELS)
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
    _only_for_the_probe(encoder, spec, "--spec")
    plan = JobConfig(train=with_options(read_settings(workspace).train, encoder=encoder))
    launch_and_summarise(FeaturesRequest(str(version), spec).job(workspace, plan))


@app.command(rich_help_panel=Panel.MODELS)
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
    plan = JobConfig(train=with_options(read_settings(workspace).train, **options, encoder=encoder))
    _only_for_the_probe(encoder, plan.train.model, "--model")
    dataset, val = (str(catalog.find(workspace, each)) for each in (dataset, val or dataset))
    launch_and_summarise(TrainRequest(dataset, val, name).job(workspace, plan, replace=replace))


@app.command(rich_help_panel=Panel.NIGHTLY)
def pipeline(replace: Replace = False, folder: Folder = None) -> None:
    """Run the pipeline in earmark.toml once: crawl, train, evaluate and report."""
    from earmark.flows.pipeline import PipelineRequest
    from earmark.orchestration.launch import launch_and_summarise
    from earmark.workspace import versions

    workspace = open_workspace(folder)
    job = PipelineRequest().job(workspace, replace=replace)
    if not (job.config.crawl.labels or versions.history(workspace, "dataset")):
        raise InputError(
            "There is nothing to crawl or train on. Name your sounds under crawl.labels in "
            f"{workspace.settings_file}, which `earmark init` writes."
        )
    launch_and_summarise(job)


def _only_for_the_probe(encoder: str | None, model: str, option: str) -> None:
    if encoder and not takes_encoder(model):
        raise InputError(f"{model} uses no encoder. Leave --encoder out, or add {option} probe.")
