"""Disk usage, and checks against the free space and the workspace's disk budget."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from rich.filesize import decimal

from earmark.errors import FREE_SPACE_HINT, DiskFullError
from earmark.workspace.directory import WorkspaceDir
from earmark.workspace.settings import MachineSettings

GB = 1e9


class DiskBudget:
    """The bytes that a stage may still write. Measured once, then reduced by each `reserve`."""

    def __init__(self, workspace: WorkspaceDir, machine: MachineSettings) -> None:
        self.bytes = free_bytes(workspace) - machine.min_free_gb * GB
        self.limit = f"the disk is down to machine.min_free_gb ({machine.min_free_gb:g})"
        if machine.disk_budget_gb is not None:
            in_budget = machine.disk_budget_gb * GB - size_of(workspace.root)
            if in_budget < self.bytes:
                self.bytes = in_budget
                self.limit = f"machine.disk_budget_gb ({machine.disk_budget_gb:g}) is reached"

    def reserve(self, needed: float, purpose: str) -> None:
        if needed > self.bytes:
            raise DiskFullError(
                f"{purpose} needs about {decimal(int(needed))}, but only "
                f"{decimal(int(max(self.bytes, 0)))} are left before {self.limit}.\n"
                f"{FREE_SPACE_HINT}"
            )
        self.bytes -= needed


def require_space(
    workspace: WorkspaceDir, needed: float, then: str = "run `earmark retry`"
) -> None:
    """Check the free space only. For small records, to which the budget does not apply."""
    if free_bytes(workspace) < needed:
        raise DiskFullError(
            "The disk is full. Nothing was lost. "
            f"Free some space, for instance with `earmark gc`, then {then}."
        )


def free_bytes(workspace: WorkspaceDir) -> int:
    nearest = next(path for path in (workspace.root, *workspace.root.parents) if path.exists())
    return shutil.disk_usage(nearest).free


def size_of(path: Path) -> int:
    """The bytes in a file or under a folder. Files that vanish meanwhile are skipped."""
    if not path.is_dir():
        with suppress(FileNotFoundError):
            return path.lstat().st_size
        return 0
    total, linked = 0, {}  # By inode, because runs hard-link an encoder's files.
    for stat in _stats_under(str(path)):
        if stat.st_nlink > 1:
            linked[stat.st_dev, stat.st_ino] = stat.st_size
        else:
            total += stat.st_size
    return total + sum(linked.values())


def _stats_under(folder: str) -> Iterator[os.stat_result]:
    """Avoids `Path`, which would take seconds for the 100,000 files that a year leaves."""
    for _, _, names, descriptor in os.fwalk(f"{folder}/"):
        for name in names:
            try:
                yield os.lstat(name, dir_fd=descriptor)
            except FileNotFoundError:
                continue


def files_under(folder: Path) -> list[Path]:
    """Every file under a folder, without following links to other folders."""
    return [Path(parent, name) for parent, _, names in os.walk(folder) for name in names]
