"""A folder that appears whole or not at all, and never in place of a user's files."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from earmark.errors import EarmarkError, InputError
from earmark.workspace import Workspace, durable


@contextmanager
def new_folder(workspace: Workspace, folder: Path) -> Iterator[Path]:
    """Yield a folder to fill. It gets its name once all that is in it is on the disk."""
    try:
        target = folder.resolve()
        nearest = next(path for path in (target, *target.parents) if path.exists())
        _vet(workspace, folder, target, nearest)
        draft = nearest / f"export-{uuid4().hex[:8]}{durable.UNFINISHED}"
        draft.mkdir()
        try:
            yield draft
            for path in draft.rglob("*"):
                durable.sync(path)
            _publish(draft, folder, target)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    except OSError as error:
        raise EarmarkError(f"Nothing was written to {folder}: {error.strerror or error}.") from None


def _vet(workspace: Workspace, folder: Path, target: Path, nearest: Path) -> None:
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file. Name a new or empty folder.")
    for own in (workspace.cache, workspace.recordings, workspace.runs, workspace.root / "tables"):
        if target.is_relative_to(own.resolve()):
            raise InputError(f"`earmark gc` deletes files in {own}. Name a folder outside it.")
    _require_empty(folder, target)


def _require_empty(folder: Path, target: Path, but_for: Path | None = None) -> None:
    if there := sorted(path.name for path in target.glob("*") if path != but_for):
        raise InputError(f"{folder} already holds {there[0]}. Name a new or empty folder.")


def _publish(draft: Path, folder: Path, target: Path) -> None:
    _require_empty(folder, target, but_for=draft)
    if draft.parent == target:
        # It may be a mount point, or someone's working directory, so it cannot be replaced.
        for entry in sorted(draft.iterdir(), key=Path.is_file):
            entry.rename(target / entry.name)
    else:
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.rename(target)
    durable.sync(target)
    durable.sync(target.parent)
