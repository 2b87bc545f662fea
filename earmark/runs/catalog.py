"""Looking up stored runs, and what they were trained on."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from earmark import sql
from earmark.errors import InputError
from earmark.runs import best_version, saved_model
from earmark.runs.saved_model import ModelConfig
from earmark.workspace import WorkspaceDir, database
from earmark.workspace.keys import key_of
from earmark.workspace.schemas import from_arrow
from earmark.workspace.schemas.runs import RunClip, RunInfo
from earmark.workspace.schemas.teaching import AnswerScore
from earmark.workspace.versions import Version

EXTERNAL = "external"  # The `model` of a run whose scores came from a file.
SCORING_VERSION = 3  # Raise it when the same weights start to give other scores or events.


@dataclass(frozen=True)
class TrainedRun:
    """One version of a run whose weights are on disk."""

    version: Version
    key: str  # The hash of its settings and its training and validation clips.
    info: RunInfo
    folder: Path
    config: ModelConfig

    @property
    def untaught_key(self) -> str:
        return self.config.untaught_key(self.key)

    @property
    def scoring_key(self) -> str:
        """The hash of everything that determines its scores, apart from the audio."""
        return key_of(SCORING_VERSION, self.key, self.config.spec.key)


def find(workspace: WorkspaceDir, reference: str) -> TrainedRun:
    """Load `NAME`, `NAME@N` or `NAME@best`. A run that has no weights is an error."""
    version = best_version.resolve(workspace, reference)
    part = workspace.store.manifest_parts()[version.part_id]
    [info] = from_arrow(RunInfo, workspace.store.read(part, "runs"))
    if info.model == EXTERNAL:
        raise InputError(
            f"{version} is only scores from a file, with no model to run on audio. "
            "Use a trained run, or give more scores with `earmark evaluate NAME DS --scores FILE`."
        )
    folder = workspace.root / info.folder
    if not saved_model.is_complete(folder):
        raise InputError(f"The weights of {version} are no longer in {folder}. Train it again.")
    return TrainedRun(version, part.key, info, folder, saved_model.read(folder))


def is_external(workspace: WorkspaceDir, run: Version) -> bool:
    table = workspace.store.read(workspace.store.manifest_parts()[run.part_id], "runs")
    return EXTERNAL in table["model"].to_pylist()


def labels_of(workspace: WorkspaceDir, run: Version) -> list[str]:
    """The labels of the run's model or, if it has no model, those that it was evaluated on."""
    with suppress(InputError):
        return list(find(workspace, str(run)).config.labels)
    evaluations = workspace.store.parts(f"evaluation/{run}/").values()
    scored = (workspace.store.read(part, "scores")["label"] for part in evaluations)
    return sorted({label for column in scored for label in column.unique().to_pylist()})


def without_weights(workspace: WorkspaceDir) -> set[Version]:
    """The trained runs whose weights have been deleted."""
    return {
        Version("run", row["run"], row["run_version"])
        for row in database.rows(workspace, sql.query("run_folders"))
        if not saved_model.is_complete(workspace.root / row["folder"])
    }


def run_clips(workspace: WorkspaceDir, run: TrainedRun) -> list[RunClip]:
    """The clips that the run was trained or validated on."""
    table = workspace.store.read(workspace.store.manifest_parts()[run.version.part_id], "run_clips")
    return from_arrow(RunClip, table)


def answer_scores(workspace: WorkspaceDir, run: TrainedRun) -> list[AnswerScore]:
    """The test that was made when the run was taught."""
    part = workspace.store.manifest_parts()[run.version.part_id]
    is_taught = "answer_scores" in part.files
    return from_arrow(AnswerScore, workspace.store.read(part, "answer_scores")) if is_taught else []


def training_span_ids(workspace: WorkspaceDir, run: TrainedRun) -> list[str]:
    """The ids of the fingerprinted spans of the run's training clips.

    They are read from the run's own file, because a view would open one file for every version.
    """
    part = workspace.store.manifest_parts()[run.version.part_id]
    if "run_passages" not in part.files:
        return []
    ids: list[str] = workspace.store.read(part, "run_passages")["passage"].to_pylist()
    return ids
