"""Reading versions of runs."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from earmark import sql
from earmark.errors import InputError
from earmark.runs import card
from earmark.runs.card import Card
from earmark.workspace import Workspace, database, versions
from earmark.workspace.keys import key_of
from earmark.workspace.rows.runs import RunClip, Training
from earmark.workspace.tables import from_arrow
from earmark.workspace.versions import Version

EXTERNAL = "external"  # The `model` of a run whose scores came from a file.
_SCORING_VERSION = 2  # Raise it when the same weights start to give other scores or events.


@dataclass(frozen=True)
class Run:
    version: Version
    key: str  # Of all that it was made from.
    training: Training
    folder: Path
    card: Card

    @property
    def scoring_key(self) -> str:
        """Of all that shapes its scores, apart from the audio."""
        return key_of(_SCORING_VERSION, self.key, self.card.spec.key)


def find(workspace: Workspace, reference: str) -> Run:
    version = versions.resolve(workspace, "run", reference)
    part = workspace.store.listed()[version.part_id]
    [training] = from_arrow(Training, workspace.store.read(part, "runs"))
    if training.model == EXTERNAL:
        raise InputError(
            f"{version} is only scores from a file, with no model to run on audio. "
            "Use a trained run, or give more scores with `earmark evaluate NAME DS --scores FILE`."
        )
    folder = workspace.root / training.folder
    if not card.is_whole(folder):
        raise InputError(f"The weights of {version} are no longer in {folder}. Train it again.")
    return Run(version, part.key, training, folder, card.read(folder))


def is_external(workspace: Workspace, run: Version) -> bool:
    table = workspace.store.read(workspace.store.listed()[run.part_id], "runs")
    return EXTERNAL in table["model"].to_pylist()


def labels_of(workspace: Workspace, run: Version) -> list[str]:
    """Those of its model or, if it has none, those that it was evaluated on."""
    with suppress(InputError):
        return list(find(workspace, str(run)).card.labels)
    evaluations = workspace.store.parts(f"evaluation/{run}/").values()
    scored = (workspace.store.read(part, "scores")["label"] for part in evaluations)
    return sorted({label for column in scored for label in column.unique().to_pylist()})


def without_weights(workspace: Workspace) -> set[Version]:
    """The trained runs whose weights are gone."""
    return {
        Version("run", row["run"], row["run_version"])
        for row in database.rows(workspace, sql.lookup("run_folders"))
        if not card.is_whole(workspace.root / row["folder"])
    }


def run_clips(workspace: Workspace, run: Run) -> list[RunClip]:
    """Those that it was trained or validated on."""
    table = workspace.store.read(workspace.store.listed()[run.version.part_id], "run_clips")
    return from_arrow(RunClip, table)


def training_passages(workspace: Workspace, run: Run) -> list[str]:
    """Read from its own file: a view would open one for every night's version."""
    part = workspace.store.listed()[run.version.part_id]
    if "run_passages" not in part.files:
        return []
    found: list[str] = workspace.store.read(part, "run_passages")["passage"].to_pylist()
    return found
