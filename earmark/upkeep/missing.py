"""The files that the workspace counts on, but that are no longer there."""

import shlex
from dataclasses import dataclass
from itertools import filterfalse

from earmark.runs import card
from earmark.workspace import Workspace, database, versions
from earmark.workspace.listing import Listing

LOOKUPS = ("arrived_items", "relied_on_files", "run_folders")
DOWNLOADS = "downloads"


@dataclass(frozen=True)
class Missing:
    what: str
    paths: list[str]
    fix: str
    is_fatal: bool = False

    def __str__(self) -> str:
        return f"Missing {self.what}: {self.which}."

    @property
    def which(self) -> str:
        return self.paths[0] + f" and {len(self.paths) - 1} more" * (len(self.paths) > 1)


def missing_files(workspace: Workspace) -> list[Missing]:
    with database.lookups(workspace, LOOKUPS) as ask:
        return missing_by(workspace, ask)


def missing_by(workspace: Workspace, ask: database.Ask) -> list[Missing]:
    def named(lookup: str, column: str) -> set[str]:
        return set(ask(lookup)[column].to_pylist())

    downloads, own = named("arrived_items", "path"), named("relied_on_files", "path")
    folders, root = named("run_folders", "folder"), workspace.root
    tables = workspace.store.missing_files()
    found = [
        Missing(
            "table files",
            tables,
            "Restore them from a backup, or run again the command that made them."
            + (_lost_versions(workspace) if tables else ""),
            is_fatal=True,
        ),
        Missing(
            DOWNLOADS,
            sorted(filterfalse(Listing(root).has, downloads)),
            "`earmark retry` fetches again those that a dataset uses.",
        ),
        Missing(
            "files of your own",
            sorted(path for path in own if not (root / path).exists()),
            "Put them back, or import them again from where they are now.",
        ),
        Missing(
            "weights",
            sorted(folder for folder in folders if not card.is_whole(root / folder)),
            "Train that run again, or `earmark remove` it.",
        ),
    ]
    return [each for each in found if each.paths]


def _lost_versions(workspace: Workspace) -> str:
    whole = workspace.store.parts()
    if not (lost := [each for each in versions.listed(workspace) if each.part_id not in whole]):
        return ""
    command = shlex.join(["earmark", "remove", str(lost[0]), f"--{lost[0].kind}"])
    return (
        f" Lost with them: {', '.join(map(str, lost))}. What is made again gets a new number, "
        f"and `{command}` gives up an old one."
    )
