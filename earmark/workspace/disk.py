"""How much room is left, on the disk and in the workspace's budget."""

import os
import shutil
from collections.abc import Iterator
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
        self.limit = f"the disk is down to machine.min_free_gb ({machine.min_free_gb:g})"
        if machine.disk_budget_gb is not None:
            in_budget = machine.disk_budget_gb * GB - size_of(workspace.root)
            if in_budget < self.bytes:
                self.bytes = in_budget
                self.limit = f"machine.disk_budget_gb ({machine.disk_budget_gb:g}) is reached"

    def take(self, needed: float, purpose: str) -> None:
        if needed > self.bytes:
            raise DiskFullError(
                f"{purpose} needs about {decimal(int(needed))}, but only "
                f"{decimal(int(max(self.bytes, 0)))} are left before {self.limit}.\n{MAKE_ROOM}"
            )
        self.bytes -= needed


def require_space(workspace: Workspace, needed: float, then: str = "run `earmark retry`") -> None:
    """For the few bytes of bookkeeping that no budget applies to."""
    if free_bytes(workspace) < needed:
        raise DiskFullError(
            "The disk is full. Nothing was lost. "
            f"Free some space, for instance with `earmark gc`, then {then}."
        )


def free_bytes(workspace: Workspace) -> int:
    nearest = next(path for path in (workspace.root, *workspace.root.parents) if path.exists())
    return shutil.disk_usage(nearest).free


def size_of(path: Path) -> int:
    """The bytes in a file or under a folder, while others may be deleting from it."""
    if not path.is_dir():
        with suppress(FileNotFoundError):
            return path.lstat().st_size
        return 0
    total, linked = 0, {}  # By inode, because runs share an encoder's files.
    for stat in _stats_under(str(path)):
        if stat.st_nlink > 1:
            linked[stat.st_dev, stat.st_ino] = stat.st_size
        else:
            total += stat.st_size
    return total + sum(linked.values())


def _stats_under(folder: str) -> Iterator[os.stat_result]:
    """A year leaves over 100,000 files, for which a `Path` each would take seconds."""
    for _, _, names, descriptor in os.fwalk(f"{folder}/"):
        for name in names:
            try:
                yield os.lstat(name, dir_fd=descriptor)
            except FileNotFoundError:
                continue


def files_under(folder: Path) -> list[Path]:
    """Links to other folders are not followed."""
    return [Path(parent, name) for parent, _, names in os.walk(folder) for name in names]
