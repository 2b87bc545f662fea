"""A workspace that is moved, copied, or newer than the program."""

import json
import shutil

import pytest
import typer
from kit import files_in, write_label_folders

from earmark.cli import app
from earmark.workspace import WorkspaceDir, database, store

COMMANDS = typer.main.get_command(app).commands
STATE = "SELECT dataset, version, clip_id, split, status FROM clips ORDER BY ALL"


# The sandbox uses no workspace.
@pytest.mark.parametrize("name", sorted(COMMANDS.keys() - {"sandbox"}))
def test_every_command_refuses_a_newer_format_untouched(name, earmark, workspace):
    workspace.root.mkdir()
    workspace.store.manifest.write_text(json.dumps({"format": store.FORMAT + 1, "parts": "?"}))
    before, arguments = files_in(workspace.root), []
    for each in filter(lambda each: each.required, COMMANDS[name].params):
        value = "density" if name == "study" else "1"
        arguments += [each.opts[0], value] if each.opts[0].startswith("-") else [value]
    assert "Upgrade earmark" in earmark(name, *arguments, "-w", workspace.root, status=2).err
    assert files_in(workspace.root) == before
    assert list(workspace.root.iterdir()) == [workspace.store.manifest]


def test_a_workspace_cannot_be_inside_a_file(earmark, tmp_path):
    (tmp_path / "notes").touch()
    assert "which is a file" in earmark("init", "-w", tmp_path / "notes" / "w", status=2).err


@pytest.mark.slow
def test_a_moved_or_copied_workspace_has_nothing_to_redo(earmark, workspace, tmp_path):
    outside = write_label_folders(tmp_path / "sounds", seconds=0.5)
    write_label_folders(workspace.root / "mine", seconds=0.6)

    def work(root):
        earmark("import", "folder", root / "mine", "--name", "inside", "-w", root)
        earmark("import", "folder", outside, "--name", "outside", "-w", root)
        earmark("train", "inside", "--name", "m", "--epochs", 1, "-w", root)
        said = earmark("evaluate", "m", "outside", "-w", root)
        stages = database.rows(WorkspaceDir(root), "SELECT stage FROM stages ORDER BY started_at")
        return said.out, database.rows(WorkspaceDir(root), STATE), [row["stage"] for row in stages]

    *results, stages = work(workspace.root)
    moved = workspace.root.rename(tmp_path / "it's moved")
    assert work(moved) == (*results, stages)

    copied = shutil.copytree(moved, tmp_path / "copy", copy_function=shutil.copy)  # New dates.
    shutil.rmtree(moved)
    assert work(copied) == (*results, [*stages, "check"])

    # A score is tied to the clips behind it, so one that loses a test file says so.
    tested = "SELECT DISTINCT clip_id FROM scores ORDER BY 1"
    lost, *kept = database.rows(WorkspaceDir(copied), tested)
    (outside / lost["clip_id"]).unlink()
    ran = earmark("evaluate", "m", "outside", "-w", copied)
    assert "1 file was moved or deleted" in ran.err
    assert "on 2 test clips" in ran.out
    assert database.rows(WorkspaceDir(copied), tested) == kept
