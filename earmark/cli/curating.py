"""`mix`, `audit` and `clean`"""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from earmark.cli.app import Dataset, Encoder, Folder, NewName, Panel, Replace, app, open_workspace
from earmark.progress import counted, say

if TYPE_CHECKING:
    from earmark.workspace import Workspace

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
    from earmark.cli.summaries import dataset_summary
    from earmark.datasets import catalog, mixing

    workspace = open_workspace(folder)
    parent, *others = (catalog.find(workspace, each) for each in (dataset, *background))
    draft = mixing.draft(parent, others, name)
    draft.claim(workspace, replace)
    made = mixing.mix(workspace, draft, others)
    count = {each: len(catalog.listed_clips(workspace, each)) for each in (made, parent, *others)}
    if left_out := sum(count[each] for each in {parent, *others}) - count[made]:
        note = "background clip[s] [shares|share] a label, item or group, and [was|were] left out."
        say(counted(left_out, note))
    dataset_summary(workspace, made)


@app.command(rich_help_panel=Panel.DATA)
def audit(
    dataset: Dataset, curated: Curated = None, encoder: Encoder = None, folder: Folder = None
) -> None:
    """Rank a dataset's training labels by how likely they are to be wrong."""
    from earmark.datasets import catalog

    workspace = open_workspace(folder)
    version = catalog.find(workspace, dataset)
    _launch(workspace, "audit", encoder, curated, dataset=str(version))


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
    from earmark.datasets import catalog

    workspace = open_workspace(folder)
    parent = str(catalog.find(workspace, dataset))
    _launch(workspace, "clean", encoder, curated, dataset=parent, name=name, replace=replace)


def _launch(
    workspace: "Workspace", flow: str, encoder: str | None, curated: str | None, **arguments: Any
) -> None:
    from earmark.cli.outcomes import carry_out
    from earmark.datasets import catalog
    from earmark.workspace.jobs import Job
    from earmark.workspace.settings import Plan
    from earmark.workspace.settings_file import read_settings, with_options

    plan = Plan(train=with_options(read_settings(workspace).train, encoder=encoder))
    trusted = None if curated is None else str(catalog.find(workspace, curated))
    carry_out(Job.new(workspace, flow, plan, curated=trusted, **arguments))
