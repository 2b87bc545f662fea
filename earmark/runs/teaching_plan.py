"""Planning to teach a run: its answers and its cache key. Needs no torch."""

from collections.abc import Sequence
from dataclasses import dataclass

from earmark.runs import answers, catalog, saved_model
from earmark.runs.catalog import TrainedRun
from earmark.workspace import WorkspaceDir, versions
from earmark.workspace.keys import key_of, safe_file_name
from earmark.workspace.schemas.teaching import Answer
from earmark.workspace.versions import Version

_STAGE_VERSION = 1  # Raise it when the same answers start to give another model.


def taught_key(untaught_key: str, given: Sequence[Answer]) -> str:
    """A run's key, which is the same whether `train` or `teach` makes it."""
    ids = [answer.answer_id for answer in given]
    return key_of(_STAGE_VERSION, untaught_key, ids) if given else untaught_key


def run_folder(name: str, key: str) -> str:
    """Relative to the workspace."""
    return f"runs/{safe_file_name(name, key)}"


@dataclass(frozen=True)
class TeachingPlan:
    base: TrainedRun  # Its untaught model is what is taught.
    answers: Sequence[Answer]
    n_lost_answers: int  # Left out, because their audio was deleted.

    @property
    def key(self) -> str:
        return taught_key(self.base.untaught_key, self.answers)

    @property
    def folder(self) -> str:
        return run_folder(self.base.version.name, self.key)

    def finished_version(self, workspace: WorkspaceDir) -> Version | None:
        """The latest version, if it is what this would make."""
        same = versions.latest_with_key(workspace, "run", self.base.version.name, self.key)
        return same if saved_model.is_complete(workspace.root / self.folder) else None


def plan_teaching(workspace: WorkspaceDir, reference: str) -> TeachingPlan:
    base = catalog.find(workspace, reference)
    given = answers.current(workspace, base.version.name)
    usable = answers.with_audio(workspace, given)
    return TeachingPlan(base, usable, len(given) - len(usable))
