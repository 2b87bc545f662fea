"""The files that the workspace counts on, but that are no longer there."""

from dataclasses import dataclass

from earmark import sql
from earmark.runs import card
from earmark.workspace import Workspace, database


@dataclass(frozen=True)
class Missing:
    what: str
    paths: list[str]
    fix: str
    is_fatal: bool = False

    def __str__(self) -> str:
        more = f" and {len(self.paths) - 1} more" * (len(self.paths) > 1)
        return f"Missing {self.what}: {self.paths[0]}{more}."


def missing_files(workspace: Workspace) -> list[Missing]:
    def ask(lookup: str, column: str) -> list[str]:
        return sorted({row[column] for row in database.rows(workspace, sql.lookup(lookup))})

    def absent(paths: list[str]) -> list[str]:
        return [path for path in paths if not (workspace.root / path).exists()]

    own = database.rows(workspace, sql.lookup("users_files"))
    found = [
        Missing(
            "table files",
            workspace.store.missing_files(),
            "Restore them from a backup, or run again the command that made them.",
            is_fatal=True,
        ),
        Missing(
            "downloads",
            absent(ask("arrived_items", "path")),
            "`earmark retry` fetches again those that a dataset uses.",
        ),
        Missing(
            "files of your own",
            absent(sorted(row["path"] for row in own if row["is_relied_on"])),
            "Put them back, or import them again from where they are now.",
        ),
        Missing(
            "weights",
            [f for f in ask("run_folders", "folder") if not card.is_whole(workspace.root / f)],
            "Train that run again, or `earmark remove` it.",
        ),
    ]
    return [each for each in found if each.paths]
