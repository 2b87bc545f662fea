"""`export`, from a name to a finished folder."""

from pathlib import Path

from earmark.audio import local_files
from earmark.datasets import catalog
from earmark.datasets.catalog import SettledClip
from earmark.errors import InputError
from earmark.export import audio_folder, dataset_card, lists, privacy
from earmark.export.contents import Contents
from earmark.export.destination import new_folder
from earmark.runs import card
from earmark.runs import catalog as runs
from earmark.workspace import Workspace, locks, versions
from earmark.workspace.versions import Version

FORMS = {"audio": audio_folder.write, "ids": lists.write_ids, "paths": lists.write_paths}


def export_dataset(workspace: Workspace, reference: str, folder: Path, form: str) -> Contents:
    name = reference.partition("@")[0]
    if versions.history(workspace, "run", name) and not versions.history(
        workspace, "dataset", name
    ):
        raise InputError(f'"{name}" is a run. Add --as run to copy its folder.')
    # The lock keeps `gc` and `remove` away, as a job's does.
    with locks.shared(workspace.locks / "cache"):
        dataset = catalog.find(workspace, reference)
        with new_folder(workspace, folder) as draft:
            if form == "ids":
                contents = Contents.of(workspace, dataset)
            else:
                local_files.check_now(workspace, dataset)
                contents = Contents.of(workspace, dataset)
                contents.leave_out(lambda clip: _why_no_audio(workspace, clip))
            FORMS[form](workspace, contents, draft)
            contents.note(
                lambda e: privacy.public_id(e.clip) != e.clip.clip_id,
                "given another id, because the id was an address with a password or a key",
            )
            card_text = dataset_card.render(workspace, contents, form)
            (draft / "README.md").write_text(card_text, encoding="utf-8")
    return contents


def export_run(workspace: Workspace, reference: str, folder: Path) -> Version:
    with locks.shared(workspace.locks / "cache"):
        run = runs.find(workspace, reference)
        with new_folder(workspace, folder) as draft:
            card.copy(run.folder, draft, share=False)
    return run.version


def _why_no_audio(workspace: Workspace, clip: SettledClip) -> str | None:
    """Without the clip's own reason, which may name a path or a proxy."""
    if clip.status == "pending":
        return "not fetched yet. `earmark fetch` gets those"
    if clip.status == "unusable":
        return "gone or unusable. `earmark sql unusable` says why"
    return None if (workspace.root / clip.recording_path).exists() else "the download was deleted"
