"""The `export` command's work: write a dataset or a run into a new folder, atomically."""

import shutil
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from uuid import uuid4

from earmark.datasets import catalog, local_files
from earmark.datasets.catalog import SIMULATED, provenance_marks
from earmark.errors import EarmarkError, InputError
from earmark.export import answer_list, audio_folder, clip_list, dataset_card
from earmark.export.contents import ExportContents, Redactor
from earmark.runs import answers, onnx_export, saved_model
from earmark.runs import catalog as runs
from earmark.workspace import WorkspaceDir, filesystem, locks, versions
from earmark.workspace.schemas.datasets import ResolvedClip
from earmark.workspace.versions import Version

WRITERS = {"audio": audio_folder.write, "ids": clip_list.write_ids, "paths": clip_list.write_paths}


def export_dataset(
    workspace: WorkspaceDir,
    reference: str,
    folder: Path,
    form: str,
    public_hosts: Collection[str] = (),
) -> ExportContents:
    """Write a dataset in one of the `WRITERS`' forms, with its card."""
    name = reference.partition("@")[0]
    if versions.history(workspace, "run", name) and not versions.history(
        workspace, "dataset", name
    ):
        raise InputError(f'"{name}" is a run. Add --as run to copy its folder, or --as onnx.')
    # The lock keeps `gc` and `remove` away, as a job's does.
    with locks.shared(workspace.locks / "cache"):
        dataset = catalog.find(workspace, reference)
        with _atomic_folder(workspace, folder) as tmp:
            if form != "ids":
                local_files.check_now(workspace, dataset)
            contents = ExportContents.load(workspace, dataset, Redactor(public_hosts))
            if form != "ids":
                contents.exclude(lambda entry: _why_no_audio(workspace, entry.clip))
            WRITERS[form](workspace, contents, tmp)
            contents.add_note(
                lambda e: e.id != e.clip.clip_id,
                "given another id, because the id was an address that may hold a secret",
            )
            card_text = dataset_card.render(workspace, contents, form)
            (tmp / "README.md").write_text(card_text, encoding="utf-8")
    return contents


def export_run(workspace: WorkspaceDir, run: Version | Path, folder: Path, form: str) -> list[str]:
    """Copy a run or a run's folder, or write it as "onnx". Returns caveats for the user."""
    with ExitStack() as stack:
        if isinstance(run, Version):
            stack.enter_context(locks.shared(workspace.locks / "cache"))
            original, marks = _folder_and_marks(workspace, run)
        else:
            original, marks = run, saved_model.read(run).marks
        if saved_model.read(original).onnx:
            raise InputError(f"{original} is an ONNX export already. Copy the folder as it is.")
        with _atomic_folder(workspace, folder) as tmp:
            if form == "onnx":
                onnx_export.write(original, tmp, marks)
            else:
                saved_model.copy(original, tmp, share=False, marks=marks)
            return saved_model.read(tmp).caveats


def _folder_and_marks(workspace: WorkspaceDir, version: Version) -> tuple[Path, tuple[str, ...]]:
    run = runs.find(workspace, str(version))
    # From the workspace, since an older run's folder has no marks.
    [row] = workspace.store.read(
        workspace.store.manifest_parts()[run.version.part_id], "runs"
    ).to_pylist()
    trained_on = Version("dataset", row["dataset"], row["version"])
    validated_on = Version("dataset", row["val_dataset"], row["val_version"])
    marks = {*run.config.marks, *provenance_marks(workspace, trained_on, validated_on)}
    marks |= {SIMULATED} if run.info.simulated else set()
    return run.folder, tuple(sorted(marks, reverse=True))


def export_answers(workspace: WorkspaceDir, reference: str, folder: Path) -> int:
    """The only export that holds a run's answers. Returns how many there are."""
    name = reference.partition("@")[0]
    if not (given := answers.with_audio(workspace, answers.current(workspace, name))):
        raise InputError(f'"{name}" has no answers. `earmark sql answer_batches` lists them all.')
    with _atomic_folder(workspace, folder) as tmp:
        answer_list.write(workspace, given, tmp)
    return len(given)


def _why_no_audio(workspace: WorkspaceDir, clip: ResolvedClip) -> str | None:
    """Without the clip's own reason, which may name a path or a proxy."""
    if clip.status == "pending":
        return "not fetched yet. `earmark fetch` gets those"
    if clip.status == "unusable":
        return "gone or unusable. `earmark sql unusable` says why"
    return None if (workspace.root / clip.recording_path).exists() else "the download was deleted"


@contextmanager
def _atomic_folder(workspace: WorkspaceDir, folder: Path) -> Iterator[Path]:
    """Yield a temporary folder, and move it into place once it is complete and synced.

    It never replaces a user's files.
    """
    try:
        target = folder.resolve()
        nearest = next(path for path in (target, *target.parents) if path.exists())
        _validate_destination(workspace, folder, target, nearest)
        tmp = nearest / f"export-{uuid4().hex[:8]}{filesystem.TMP_SUFFIX}"
        tmp.mkdir()
        try:
            yield tmp
            for path in tmp.rglob("*"):
                filesystem.fsync(path)
            _publish(tmp, folder, target)
        finally:
            shutil.rmtree(tmp, ignore_errors=True)
    except OSError as error:
        raise EarmarkError(f"Nothing was written to {folder}: {error.strerror or error}.") from None


def _validate_destination(
    workspace: WorkspaceDir, folder: Path, target: Path, nearest: Path
) -> None:
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file. Name a new or empty folder.")
    for own in (workspace.cache, workspace.recordings, workspace.runs, workspace.root / "tables"):
        if target.is_relative_to(own.resolve()):
            raise InputError(f"`earmark gc` deletes files in {own}. Name a folder outside it.")
    _require_empty(folder, target)


def _require_empty(folder: Path, target: Path, ignoring: Path | None = None) -> None:
    if existing := sorted(path.name for path in target.glob("*") if path != ignoring):
        raise InputError(f"{folder} already holds {existing[0]}. Name a new or empty folder.")


def _publish(tmp: Path, folder: Path, target: Path) -> None:
    _require_empty(folder, target, ignoring=tmp)
    if tmp.parent == target:
        # It may be a mount point, or someone's working directory, so it cannot be replaced.
        for entry in sorted(tmp.iterdir(), key=Path.is_file):
            entry.rename(target / entry.name)
    else:
        target.parent.mkdir(parents=True, exist_ok=True)
        tmp.rename(target)
    filesystem.fsync(target)
    filesystem.fsync(target.parent)
