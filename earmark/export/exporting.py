"""`export`, from a name to a finished folder."""

from collections.abc import Collection
from pathlib import Path

from earmark.audio import local_files
from earmark.datasets import catalog
from earmark.datasets.catalog import SettledClip
from earmark.datasets.origin import SIMULATED, marks_of
from earmark.errors import InputError
from earmark.export import audio_folder, dataset_card, lists
from earmark.export.contents import Contents
from earmark.export.destination import new_folder
from earmark.export.privacy import Privacy
from earmark.runs import card
from earmark.runs import catalog as runs
from earmark.workspace import Workspace, locks, versions
from earmark.workspace.versions import Version

FORMS = {"audio": audio_folder.write, "ids": lists.write_ids, "paths": lists.write_paths}


def export_dataset(
    workspace: Workspace,
    reference: str,
    folder: Path,
    form: str,
    public_hosts: Collection[str] = (),
) -> Contents:
    name = reference.partition("@")[0]
    if versions.history(workspace, "run", name) and not versions.history(
        workspace, "dataset", name
    ):
        raise InputError(f'"{name}" is a run. Add --as run to copy its folder.')
    # The lock keeps `gc` and `remove` away, as a job's does.
    with locks.shared(workspace.locks / "cache"):
        dataset = catalog.find(workspace, reference)
        with new_folder(workspace, folder) as draft:
            if form != "ids":
                local_files.check_now(workspace, dataset)
            contents = Contents.of(workspace, dataset, Privacy(public_hosts))
            if form != "ids":
                contents.leave_out(lambda clip: _why_no_audio(workspace, clip))
            FORMS[form](workspace, contents, draft)
            contents.note(
                lambda e: e.id != e.clip.clip_id,
                "given another id, because the id was an address that may hold a secret",
            )
            card_text = dataset_card.render(workspace, contents, form)
            (draft / "README.md").write_text(card_text, encoding="utf-8")
    return contents


def export_run(workspace: Workspace, reference: str, folder: Path) -> tuple[Version, list[str]]:
    """The run, and what the user should know about it."""
    with locks.shared(workspace.locks / "cache"):
        run = runs.find(workspace, reference)
        # From the workspace, since an older run's folder has no marks.
        [row] = workspace.store.read(
            workspace.store.listed()[run.version.part_id], "runs"
        ).to_pylist()
        trained_on = Version("dataset", row["dataset"], row["version"])
        validated_on = Version("dataset", row["val_dataset"], row["val_version"])
        marks = {*run.card.marks, *marks_of(workspace, trained_on, validated_on)}
        marks |= {SIMULATED} if run.training.simulated else set()
        with new_folder(workspace, folder) as draft:
            card.copy(run.folder, draft, share=False, marks=tuple(sorted(marks, reverse=True)))
            caveats = card.read(draft).caveats
    return run.version, caveats


def _why_no_audio(workspace: Workspace, clip: SettledClip) -> str | None:
    """Without the clip's own reason, which may name a path or a proxy."""
    if clip.status == "pending":
        return "not fetched yet. `earmark fetch` gets those"
    if clip.status == "unusable":
        return "gone or unusable. `earmark sql unusable` says why"
    return None if (workspace.root / clip.recording_path).exists() else "the download was deleted"
