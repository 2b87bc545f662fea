"""Finding the files that the workspace refers to but that no longer exist."""

import shlex
from dataclasses import dataclass
from itertools import filterfalse

from earmark.runs import card
from earmark.workspace import Workspace, database, versions
from earmark.workspace.listing import Listing

LOOKUPS = ("arrived_items", "relied_on_files", "run_folders")
DOWNLOADS = "downloads"


@dataclass(frozen=True)
class MissingFiles:
    """The missing files of one kind, and how to get them back."""

    what: str
    paths: list[str]
    fix: str
    is_fatal: bool = False

    def __str__(self) -> str:
        return f"Missing {self.what}: {self.summary}."

    @property
    def summary(self) -> str:
        return self.paths[0] + f" and {len(self.paths) - 1} more" * (len(self.paths) > 1)

    which = summary  # SHIM


def find_missing(workspace: Workspace) -> list[MissingFiles]:
    with database.lookups(workspace, LOOKUPS) as ask:
        return find_missing_with(workspace, ask)


def find_missing_with(workspace: Workspace, ask: database.Ask) -> list[MissingFiles]:
    """`find_missing`, for a caller that already has `LOOKUPS` open."""

    def distinct(lookup: str, column: str) -> set[str]:
        return set(ask(lookup)[column].to_pylist())

    downloads, imported = distinct("arrived_items", "path"), distinct("relied_on_files", "path")
    folders, root = distinct("run_folders", "folder"), workspace.root
    tables = workspace.store.missing_files()
    found = [
        MissingFiles(
            "table files",
            tables,
            "Restore them from a backup, or run again the command that made them."
            + (_lost_versions_hint(workspace) if tables else ""),
            is_fatal=True,
        ),
        MissingFiles(
            DOWNLOADS,
            sorted(filterfalse(Listing(root).has, downloads)),
            "`earmark retry` fetches again those that a dataset uses.",
        ),
        MissingFiles(
            "files of your own",
            sorted(path for path in imported if not (root / path).exists()),
            "Put them back, or import them again from where they are now.",
        ),
        MissingFiles(
            "weights",
            sorted(folder for folder in folders if not card.is_whole(root / folder)),
            "Train that run again, or `earmark remove` it.",
        ),
    ]
    return [each for each in found if each.paths]


def _lost_versions_hint(workspace: Workspace) -> str:
    intact = workspace.store.parts()
    if not (lost := [each for each in versions.listed(workspace) if each.part_id not in intact]):
        return ""
    command = shlex.join(["earmark", "remove", str(lost[0]), f"--{lost[0].kind}"])
    return (
        f" Lost with them: {', '.join(map(str, lost))}. What is made again gets a new number, "
        f"and `{command}` gives up an old one."
    )
