"""`NAME@best`: the version that does best on the user's answers, or else on the best reference."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from earmark import sql
from earmark.progress import pluralise
from earmark.runs import saved_model
from earmark.workspace import WorkspaceDir, database, versions
from earmark.workspace.label_keys import label_key
from earmark.workspace.versions import Version

BEST = "best"
_ENOUGH_OF_EACH = 5  # With fewer answers of "yes" or of "no", a broken model could win.

Row = Mapping[str, Any]


@dataclass(frozen=True)
class Best:
    version: Version
    reason: str


def resolve(workspace: WorkspaceDir, reference: str) -> Version:
    """The version that `NAME`, `NAME@N` or `NAME@best` refers to."""
    name, _, which = reference.partition("@")
    if which == BEST:
        return choose(workspace, name).version
    return versions.resolve(workspace, "run", reference)


def choose(workspace: WorkspaceDir, name: str) -> Best:
    """A tie goes to the newer version."""
    latest = versions.resolve(workspace, "run", name)
    known = _Versions(workspace, name)
    references = known.usable(database.rows(workspace, sql.query("reference_scores"), run=name))
    top = max(references, key=lambda row: (row["map"], row["run_version"]), default=None)
    # Teaching barely moves an mAP, so it is shared by the versions that have one untaught model.
    clearly_worse = {
        known.untaught_key(row["run_version"])
        for row in references
        if top and row["map_high"] is not None and row["map_high"] < top["map"]
    }

    tested = known.usable(database.rows(workspace, sql.query("answer_errors"), run=name))
    if trusted := [
        row
        for row in tested
        if row["of_rarer_kind"] >= _ENOUGH_OF_EACH
        or known.untaught_key(row["run_version"]) not in clearly_worse
    ]:
        row = min(trusted, key=lambda row: (row["errors"], -row["run_version"]))
        right = f"{row['answers'] - row['errors']} of {pluralise(row['answers'], 'answer[s]')}"
        return Best(Version("run", name, row["run_version"]), f"with {right} right")
    if not top:
        return Best(latest, "with no other to compare")

    number, newest = top["run_version"], max(row["run_version"] for row in references)
    if (
        known.labels(newest) - known.labels(number)
        and known.untaught_key(newest) not in clearly_worse
    ):
        number = newest  # An mAP over shared labels does not count the ones that were added.
    elif known.can_be_best(latest.number) and (
        known.untaught_key(latest.number) == known.untaught_key(number)
    ):
        number = latest.number
    truth = "annotators" if top["measures"] == "listeners" else top["measures"]
    on = f"{top['dataset']} ({truth})" if top["dataset"] else "validation clips"
    return Best(Version("run", name, number), f"by mAP on {on}")


class _Versions:
    """One run's versions, by number. A folder is read only when it is asked about."""

    def __init__(self, workspace: WorkspaceDir, name: str) -> None:
        self._keys = {v.number: p.key for v, p in versions.history(workspace, "run", name).items()}
        self._folders = {
            row["run_version"]: workspace.root / row["folder"]
            for row in database.rows(workspace, sql.query("run_folders"))
            if row["run"] == name
        }
        retracted = database.rows(workspace, sql.query("retracted_versions"), run=name)
        self._retracted = {row["run_version"] for row in retracted}

    def can_be_best(self, number: int) -> bool:
        """Not without its weights, nor if it was taught an answer that has been taken back."""
        is_stored = number in self._folders and saved_model.is_complete(self._folders[number])
        return is_stored and number not in self._retracted

    def usable(self, rows: Sequence[Row]) -> list[Row]:
        return [row for row in rows if self.can_be_best(row["run_version"])]

    def untaught_key(self, number: int) -> str:
        return saved_model.read(self._folders[number]).untaught_key(self._keys[number])

    def labels(self, number: int) -> set[str]:
        return set(map(label_key, saved_model.read(self._folders[number]).labels))
