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
    help="From a list of sound names to a dataset and a sound tagger, using web video.",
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
        help="The workspace. Otherwise EARMARK_WORKSPACE, else ./workspace.",
    ),
]
Dataset = Annotated[str, typer.Argument(metavar="DS", help="A dataset, as NAME or NAME@VERSION.")]
NewName = Annotated[str, typer.Option("--name", metavar="NAME", help="The name of what is made.")]
Replace = Annotated[
    bool, typer.Option("--replace", help="Let the name take another recipe, as a new version.")
]
Seed = Annotated[int | None, typer.Option(min=0, metavar="N", help="The random seed.")]
OneSplit = Annotated[
    Literal["train", "val", "test"] | None, typer.Option(help="Put every clip in one split.")
]
Channel = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="Use this channel alone, from 1. Otherwise their mean."),
]
Model = Annotated[
    ModelName | None,
    typer.Option(metavar="NAME", help=f"{', '.join(MODELS)}, or your own: package.module:Class."),
]


def _absolute_if_folder(encoder: str | None) -> str | None:
    """On the command line, a folder is relative to the working directory."""
    return os.path.realpath(encoder) if encoder and os.path.isdir(encoder) else encoder  # noqa: PTH112


Encoder = Annotated[
    str | None,
    typer.Option(
        metavar="NAME|DIR",
        callback=_absolute_if_folder,
        help="A pretrained CLAP, AST or Whisper, or auto. Otherwise train.encoder, at first auto.",
    ),
]
Epochs = Annotated[int | None, typer.Option(metavar="N", help="Passes over the clips.")]
Format = Annotated[Literal["table", "csv", "json"], typer.Option(help="How to print the result.")]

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
