"""How much room is left, on the disk and in the workspace's budget."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from rich.filesize import decimal

from earmark.errors import MAKE_ROOM, DiskFullError
from earmark.workspace.folder import Workspace
from earmark.workspace.settings import Machine

GB = 1e9


class Room:
    """The bytes that a stage may still write. It is measured once, then counted down."""

    def __init__(self, workspace: Workspace, machine: Machine) -> None:
        self.bytes = free_bytes(workspace) - machine.min_free_gb * GB
        self._limit = f"the disk is down to machine.min_free_gb ({machine.min_free_gb:g})"
        if machine.disk_budget_gb is not None:
            in_budget = machine.disk_budget_gb * GB - size_of(workspace.root)
            if in_budget < self.bytes:
                self.bytes = in_budget
                self._limit = f"machine.disk_budget_gb ({machine.disk_budget_gb:g}) is reached"

    def take(self, needed: float, purpose: str) -> None:
        if needed > self.bytes:
            raise DiskFullError(
                f"{purpose} needs about {decimal(int(needed))}, but only "
                f"{decimal(int(max(self.bytes, 0)))} are left before {self._limit}.\n{MAKE_ROOM}"
            )
        self.bytes -= needed


def free_bytes(workspace: Workspace) -> int:
    nearest = next(path for path in (workspace.root, *workspace.root.parents) if path.exists())
    return shutil.disk_usage(nearest).free


def size_of(path: Path) -> int:
    """The bytes in a file or under a folder, while others may be deleting from it."""
    files = [Path(folder, name) for folder, _, names in os.walk(path) for name in names]
    total = 0
    for file in files if path.is_dir() else [path]:
        with suppress(FileNotFoundError):
            total += file.lstat().st_size
    return total
