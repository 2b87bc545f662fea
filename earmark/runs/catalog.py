"""Reading versions of runs."""

from dataclasses import dataclass
from pathlib import Path

from earmark import sql
from earmark.errors import InputError
from earmark.runs import card
from earmark.runs.card import Card
from earmark.workspace import Workspace, database, versions
from earmark.workspace.rows.runs import RunClip, Training
from earmark.workspace.tables import from_arrow
from earmark.workspace.versions import Version


@dataclass(frozen=True)
class Run:
    version: Version
    key: str  # Of all that it was made from.
    training: Training
    folder: Path
    card: Card


def find(workspace: Workspace, reference: str) -> Run:
    version = versions.resolve(workspace, "run", reference)
    part = workspace.store.listed()[version.part_id]
    [training] = from_arrow(Training, workspace.store.read(part, "runs"))
    folder = workspace.root / training.folder
    if not card.is_whole(folder):
        raise InputError(f"The weights of {version} are no longer in {folder}. Train it again.")
    return Run(version, part.key, training, folder, card.read(folder))


def training_clips(workspace: Workspace, run: Run) -> list[RunClip]:
    table = workspace.store.read(workspace.store.listed()[run.version.part_id], "run_clips")
    return [clip for clip in from_arrow(RunClip, table) if clip.split == "train"]


def training_passages(workspace: Workspace, run: Run) -> list[str]:
    rows = database.rows(workspace, sql.lookup("run_passages"), **run.version.columns)
    return [row["passage"] for row in rows]
