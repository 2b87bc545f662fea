"""Finding and removing label noise: `audit` and `clean`."""

from typing import TYPE_CHECKING, Annotated

import typer

from earmark.cli.app import (
    Dataset,
    Encoder,
    Folder,
    HelpPanel,
    NewName,
    Replace,
    app,
    open_workspace,
)

if TYPE_CHECKING:
    from earmark.orchestration.flow import Request
    from earmark.workspace import WorkspaceDir


Curated = Annotated[
    str | None,
    typer.Option(
        metavar="DS2",
        help="A dataset with correct labels. Its training clips are added as trusted examples.",
    ),
]


@app.command(rich_help_panel=HelpPanel.DATA)
def audit(
    dataset: Dataset, curated: Curated = None, encoder: Encoder = None, folder: Folder = None
) -> None:
    """Find label noise: rank training labels by the probability of a label error.

    The dataset does not change. The results go to the audit view, and `earmark
    clean` acts on them.
    """
    from earmark.flows.audit import AuditRequest

    workspace = open_workspace(folder)
    dataset = _versioned_name(workspace, dataset)
    curated = None if curated is None else _versioned_name(workspace, curated)
    _launch_with_encoder(workspace, AuditRequest(dataset, curated), encoder)


@app.command(rich_help_panel=HelpPanel.DATA)
def clean(
    dataset: Dataset,
    name: NewName,
    curated: Curated = None,
    encoder: Encoder = None,
    replace: Replace = False,
    folder: Folder = None,
) -> None:
    """Make a dataset without label noise or duplicates, with long clips trimmed.

    It runs `audit`, drops the training labels that are probably wrong and the
    duplicate clips, and trims long clips to their sound. Annotators' majority
    votes overrule the audit. Validation and test clips do not change. The
    decisions view gives each reason.
    """
    from earmark.flows.clean import CleanRequest

    workspace = open_workspace(folder)
    dataset = _versioned_name(workspace, dataset)
    curated = None if curated is None else _versioned_name(workspace, curated)
    _launch_with_encoder(workspace, CleanRequest(dataset, name, curated), encoder, replace)


def _versioned_name(workspace: "WorkspaceDir", dataset: str) -> str:
    """`NAME@VERSION`, so that a retry of the job uses the same version."""
    from earmark.datasets import catalog

    return str(catalog.find(workspace, dataset))


def _launch_with_encoder(
    workspace: "WorkspaceDir", request: "Request", encoder: str | None, replace: bool = False
) -> None:
    from earmark.orchestration.launch import launch_and_summarise
    from earmark.workspace.settings import JobConfig
    from earmark.workspace.settings_file import read_settings, with_options

    config = JobConfig(train=with_options(read_settings(workspace).train, encoder=encoder))
    launch_and_summarise(request.job(workspace, config, replace=replace))
