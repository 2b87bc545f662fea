"""The application, and the arguments and options that several commands share."""

import os
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption

from earmark.nn.registry import MODELS, ModelName

if TYPE_CHECKING:
    from earmark.workspace import WorkspaceDir


class PlainHelpCommand(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _hide_type_names(super().get_params(ctx))


class PlainHelpGroup(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _hide_type_names(super().get_params(ctx))


def _hide_type_names(params: list[Any]) -> list[Any]:
    """Otherwise Typer's help shows `<bool>` for a flag, and `<list[str]>` for an argument."""
    for param in params:
        if isinstance(param, TyperArgument) or (isinstance(param, TyperOption) and param.is_flag):
            param.display_type_rich = lambda ctx: None  # type: ignore[method-assign]
    return params


app = typer.Typer(
    name="earmark",
    cls=PlainHelpGroup,
    help="From a list of sound names to a dataset and a sound tagger, using web video. A run is "
    "a trained model, and DS is a dataset. Names such as train.model are settings in the "
    "workspace's earmark.toml.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="rich",
    context_settings={"help_option_names": ["-h", "--help"]},
)


class HelpPanel(StrEnum):
    START = "Getting started"
    DATA = "Datasets"
    MODELS = "Models"
    RESULTS = "Results"
    NIGHTLY = "Every night"


Folder = Annotated[
    Path | None,
    typer.Option(
        "--workspace",
        "-w",
        metavar="DIR",
        help="The workspace folder. Default: $EARMARK_WORKSPACE, or ./workspace.",
    ),
]
Dataset = Annotated[
    str,
    typer.Argument(
        metavar="DS", help="A dataset, as NAME for its latest version, or NAME@VERSION."
    ),
]
NewName = Annotated[
    str, typer.Option("--name", metavar="NAME", help="The name of the new dataset.")
]
Replace = Annotated[
    bool,
    typer.Option(
        "--replace",
        help="If the name was made with other options, add a new version instead of refusing. "
        "Earlier versions are kept.",
    ),
]
Seed = Annotated[int | None, typer.Option(min=0, metavar="N", help="The random seed. Default: 0.")]
OneSplit = Annotated[
    Literal["train", "val", "test"] | None,
    typer.Option(
        "--split",
        metavar="SPLIT",
        help="Put every clip in train, val or test, instead of splitting 60/20/20.",
    ),
]
Channel = Annotated[
    int | None,
    typer.Option(
        min=1,
        metavar="N",
        help="Use only this audio channel, counted from 1. Default: the channels' mean.",
    ),
]
Model = Annotated[
    ModelName | None,
    typer.Option(
        metavar="NAME",
        help=f"{', '.join(MODELS)}, or your own as package.module:Class. probe is a linear probe "
        "on a frozen encoder. Default: train.model, or walnet.",
    ),
]


def _absolute_if_folder(encoder: str | None) -> str | None:
    """On the command line, a folder is relative to the working directory."""
    return os.path.realpath(encoder) if encoder and os.path.isdir(encoder) else encoder  # noqa: PTH112


Encoder = Annotated[
    str | None,
    typer.Option(
        metavar="NAME|DIR",
        callback=_absolute_if_folder,
        help="A pretrained CLAP, AST or Whisper encoder, as a Hugging Face name or a folder. "
        "auto takes the best one available. Default: train.encoder, or auto.",
    ),
]
Epochs = Annotated[
    int | None,
    typer.Option(
        metavar="N",
        help="Passes over the training clips. Default: train.epochs, or 20 (150 for the paper "
        "recipe).",
    ),
]
Format = Annotated[Literal["table", "csv", "json"], typer.Option(help="The output format.")]

_global_options: dict[str, Path | None] = {}


@app.callback()
def _read_global_options(workspace: Folder = None) -> None:
    _global_options["workspace"] = workspace


def workspace_option(folder: Path | None) -> Path | None:
    """The value of `-w`, which may be given before the command or after it."""
    return folder or _global_options.get("workspace")


def open_workspace(folder: Path | None) -> "WorkspaceDir":
    from earmark.workspace import WorkspaceDir

    return WorkspaceDir.at(
        workspace_option(folder) or os.environ.get("EARMARK_WORKSPACE") or "workspace"
    )
