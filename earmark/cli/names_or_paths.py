"""Telling whether an argument names something in the workspace, or something on disk."""

import os
from collections.abc import Sequence
from pathlib import Path

from earmark.errors import InputError
from earmark.runs import catalog, saved_model
from earmark.workspace import WorkspaceDir, versions
from earmark.workspace.versions import Version, VersionKind


def run_at(workspace: WorkspaceDir, reference: str) -> tuple[Version | None, Path]:
    """A run of the workspace and its folder, or just a folder."""
    known, folder = _by_reference(workspace, "run"), Path(reference)
    is_folder = os.path.isdir(reference)  # noqa: PTH112
    if reference in known:
        if is_folder and saved_model.is_complete(folder):
            raise InputError(
                f'"{reference}" is both a run and a run\'s folder. '
                f"Write {known[reference]} for the run, or ./{reference} for the folder."
            )
    elif is_folder:
        saved_model.read(folder)
        return None, folder
    elif os.sep in reference and reference.partition("@")[0] not in known:
        raise InputError(f'No run "{reference}", and no such folder.')
    run = catalog.find(workspace, reference)
    return run.version, run.folder


def dataset_among(workspace: WorkspaceDir, inputs: Sequence[str]) -> Version | None:
    """The dataset that the arguments name, or None if they are files."""
    known = _by_reference(workspace, "dataset")
    first, is_file = inputs[0], os.path.isfile  # `Path.is_file` raises on a very long name.
    if len(inputs) > 1:
        if named := [each for each in inputs if each in known and not is_file(each)]:
            raise InputError(f'"{named[0]}" is a dataset. Give one dataset, or only files.')
        return None
    if first in known and is_file(first):
        raise InputError(
            f'"{first}" is both a dataset and a file. '
            f"Write {known[first]} for the dataset, or ./{first} for the file."
        )
    if is_file(first):
        return None
    if first not in known and os.path.isdir(first):  # noqa: PTH112
        raise InputError(f"{first} is a folder. Name the files in it, as in {Path(first, '*')}.")
    if not known:
        raise InputError(f'No file "{first}".')
    try:
        return versions.resolve(workspace, "dataset", first)
    except InputError as error:
        raise InputError(f'No file "{first}". {error}') from None


def _by_reference(workspace: WorkspaceDir, kind: VersionKind) -> dict[str, Version]:
    every = versions.history(workspace, kind)
    return {reference: version for version in every for reference in (version.name, str(version))}
