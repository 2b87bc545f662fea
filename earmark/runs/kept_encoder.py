"""The encoder that `encoder = "auto"` keeps to: the one that stored work was made with."""

import json
from collections.abc import Iterable

from earmark.workspace import WorkspaceDir, versions
from earmark.workspace.store import Part
from earmark.workspace.versions import VersionKind


def of_names(workspace: WorkspaceDir, kind: VersionKind, *names: str) -> str | None:
    """That of the latest version of the first of these runs, or cleaned datasets, that has one."""
    histories = (versions.history(workspace, kind, name, with_lost=True) for name in names)
    return of_parts(history[max(history)] for history in histories if history)


def of_work_on(workspace: WorkspaceDir, dataset: str) -> str | None:
    """That of a dataset that was cleaned from this one, or else of a run that was trained on it."""
    latest = {
        (version.kind, version.name): part
        for kind in versions.KINDS
        for version, part in versions.history(workspace, kind, with_lost=True).items()
    }
    return of_parts(
        part
        for (kind, _), part in latest.items()
        if _recipe(part).get("dataset" if kind == "run" else "parent") == dataset
    )


def of_parts(parts: Iterable[Part | None]) -> str | None:
    """The first that these parts' recipes name."""
    return next(filter(None, (_recipe(part).get("encoder") for part in parts if part)), None)


def _recipe(part: Part) -> dict[str, str]:
    recipe: dict[str, str] = json.loads(part.recipe or "{}")
    return recipe
