"""`mix`, `audit` and `clean`"""

from typing import TYPE_CHECKING, Annotated

import typer

from earmark.cli.app import Dataset, Encoder, Folder, NewName, Panel, Replace, app, open_workspace
from earmark.progress import pluralise, print_err

if TYPE_CHECKING:
    from earmark.orchestration.flow import Request
    from earmark.workspace import WorkspaceDir

Curated = Annotated[
    str | None,
    typer.Option(metavar="DS2", help="Also learn from this one's training clips, and trust them."),
]


@app.command(rich_help_panel=Panel.DATA)
def mix(
    dataset: Dataset,
    background: Annotated[
        list[str], typer.Option(metavar="DS2", help="Its labels are dropped. May be repeated.")
    ],
    name: NewName,
    replace: Replace = False,
    folder: Folder = None,
) -> None:
    """Add another dataset's clips as background, so that a model learns what to ignore."""
    from earmark.datasets import catalog, transforms
    from earmark.report.summaries import print_dataset

    workspace = open_workspace(folder)
    parent, *others = (catalog.find(workspace, each) for each in (dataset, *background))
    spec = transforms.mix_spec(parent, others, name)
    spec.check_name_available(workspace, replace)
    made = transforms.mix(workspace, spec, others)
    count = {each: len(catalog.stored_clips(workspace, each)) for each in (made, parent, *others)}
    if left_out := sum(count[each] for each in {parent, *others}) - count[made]:
        note = "background clip[s] [shares|share] a label, item or group, and [was|were] left out."
        print_err(pluralise(left_out, note))
    print_dataset(workspace, made)


@app.command(rich_help_panel=Panel.DATA)
def audit(
    dataset: Dataset, curated: Curated = None, encoder: Encoder = None, folder: Folder = None
) -> None:
    """Rank a dataset's training labels by how likely they are to be wrong."""
    from earmark.flows.audit import AuditRequest

    workspace = open_workspace(folder)
    dataset = _pinned(workspace, dataset)
    curated = None if curated is None else _pinned(workspace, curated)
    _launch(workspace, AuditRequest(dataset, curated), encoder)


@app.command(rich_help_panel=Panel.DATA)
def clean(
    dataset: Dataset,
    name: NewName,
    curated: Curated = None,
    encoder: Encoder = None,
    replace: Replace = False,
    folder: Folder = None,
) -> None:
    """Make a dataset without wrong labels and copies, with long clips cut to their sound."""
    from earmark.flows.clean import CleanRequest

    workspace = open_workspace(folder)
    dataset = _pinned(workspace, dataset)
    curated = None if curated is None else _pinned(workspace, curated)
    _launch(workspace, CleanRequest(dataset, name, curated), encoder, replace)


def _pinned(workspace: "WorkspaceDir", dataset: str) -> str:
    from earmark.datasets import catalog

    return str(catalog.find(workspace, dataset))


def _launch(
    workspace: "WorkspaceDir", request: "Request", encoder: str | None, replace: bool = False
) -> None:
    from earmark.orchestration.launch import launch_and_summarise
    from earmark.workspace.settings import JobConfig
    from earmark.workspace.settings_file import read_settings, with_options

    plan = JobConfig(train=with_options(read_settings(workspace).train, encoder=encoder))
    launch_and_summarise(request.job(workspace, plan, replace=replace))
