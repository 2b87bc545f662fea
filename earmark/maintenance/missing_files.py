"""Finding the files that the workspace refers to but that no longer exist."""

import shlex
from dataclasses import dataclass
from itertools import filterfalse

from earmark.runs import saved_model
from earmark.workspace import WorkspaceDir, database, versions
from earmark.workspace.filesystem import DirCache

DOWNLOADS = "downloads"


@dataclass(frozen=True)
class MissingFiles:
    """The missing files of one kind, and how to get them back."""

    kind: str
    paths: list[str]
    fix: str
    is_fatal: bool = False

    def __str__(self) -> str:
        return f"Missing {self.kind}: {self.summary}."

    @property
    def summary(self) -> str:
        return self.paths[0] + f" and {len(self.paths) - 1} more" * (len(self.paths) > 1)


def find_missing(workspace: WorkspaceDir) -> list[MissingFiles]:
    with database.query_runner(workspace) as ask:
        return find_missing_with(workspace, ask)


def find_missing_with(workspace: WorkspaceDir, ask: database.QueryRunner) -> list[MissingFiles]:
    """`find_missing`, for a caller that already has a `query_runner` open."""

    def distinct(lookup: str, column: str) -> set[str]:
        return set(ask(lookup)[column].to_pylist())

    downloads, imported = (
        distinct("completed_downloads", "path"),
        distinct("required_local_files", "path"),
    )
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
            sorted(filterfalse(DirCache(root).has, downloads)),
            "`earmark retry` fetches again those that a dataset uses.",
        ),
        MissingFiles(
            "files of your own",
            sorted(path for path in imported if not (root / path).exists()),
            "Put them back, or import them again from where they are now.",
        ),
        MissingFiles(
            "audio of answers",
            sorted(
                copy for copy in distinct("answer_audio", "audio") if not (root / copy).exists()
            ),
            "Their answers are not taught. Restore them from a backup, `earmark teach` the same "
            "files again, or take the answers back with `earmark teach --undo BATCH`.",
        ),
        MissingFiles(
            "weights",
            sorted(folder for folder in folders if not saved_model.is_complete(root / folder)),
            "Train that run again, or `earmark remove` it.",
        ),
    ]
    return [each for each in found if each.paths]


def _lost_versions_hint(workspace: WorkspaceDir) -> str:
    intact = workspace.store.parts()
    if not (
        lost := [each for each in versions.all_versions(workspace) if each.part_id not in intact]
    ):
        return ""
    command = shlex.join(["earmark", "remove", str(lost[0]), f"--{lost[0].kind}"])
    return (
        f" Lost with them: {', '.join(map(str, lost))}. What is made again gets a new number, "
        f"and `{command}` deletes an old one."
    )
