import shutil
import threading
from pathlib import Path

import duckdb
import pytest
from kit import write_label_folders
from stock import Stock

from earmark.errors import BusyError, EarmarkError
from earmark.workspace import WorkspaceDir, database
from earmark.workspace.schemas.datasets import ReferenceEvent

COUNT = "SELECT count(*) AS n FROM events"


def events(*items):
    return {"events": [ReferenceEvent(str(item), 0, 1, "dog") for item in items]}


def count(workspace):
    return database.rows(workspace, COUNT)[0]["n"]


@pytest.mark.slow
def test_every_view_is_empty_before_anything_is_written(workspace):
    with database.connect(workspace) as connection:
        views = [name for (name,) in connection.sql("SHOW TABLES").fetchall()]
        assert "clips" in views
        filled = [view for view in views if connection.sql(f"FROM {view}").fetchall()]
        assert filled == ["review_rules"]  # Its one row is the defaults.
    assert not workspace.root.exists()


def test_a_commit_that_dies_before_its_manifest_leaves_no_trace(workspace, monkeypatch):
    workspace.create()
    workspace.store.commit("a", events(1))
    replace = Path.replace

    def die_at_the_manifest(tmp, target):
        if target.name == "manifest.json":
            raise KeyboardInterrupt
        return replace(tmp, target)

    monkeypatch.setattr(Path, "replace", die_at_the_manifest)
    with pytest.raises(KeyboardInterrupt):
        workspace.store.commit("b", events(2, 3))
    assert count(workspace) == 1
    workspace.store.sweep(Path.unlink)
    assert len(list(workspace.root.glob("tables/events/*"))) == 1


@pytest.mark.slow
def test_writers_at_once_lose_no_row_while_the_ledger_is_merged(workspace):
    workspace.create()

    def write(writer):
        for row in range(25):
            workspace.store.append("ledger", events(f"{writer}-{row}"))

    writers = [threading.Thread(target=write, args=[writer]) for writer in range(4)]
    for writer in writers:
        writer.start()
    seen = []
    while any(writer.is_alive() for writer in writers):
        seen.append(count(workspace))
    assert seen == sorted(seen)
    assert count(workspace) == 100
    assert len(workspace.store.parts()) <= 33


def test_a_reader_keeps_its_snapshot_and_its_files(workspace):
    workspace.create()
    workspace.store.commit("a", events(1, 2))
    with database.connect(workspace, COUNT) as reader:
        workspace.store.commit("a", events(3))
        with pytest.raises(BusyError):
            workspace.store.sweep(Path.unlink)
        assert reader.sql(COUNT).fetchall() == [(2,)]
    assert count(workspace) == 1


def test_a_lost_manifest_is_never_taken_for_an_empty_workspace(workspace):
    workspace.create()
    workspace.store.commit("a", events(1))
    workspace.store.manifest.unlink()
    with pytest.raises(EarmarkError, match=r"manifest\.json is missing"):
        WorkspaceDir.at(workspace.root)


def test_a_folder_with_someone_elses_runs_is_not_made_a_workspace(earmark, workspace):
    (workspace.root / "runs" / "tensorboard").mkdir(parents=True)
    assert "already has a folder runs/" in earmark("init", status=2).err


@pytest.mark.parametrize("name", ["it's here", "a[1]*?", "dataset=x", "日本語"])
def test_a_moved_workspace_opens_under_any_name(workspace, tmp_path, name):
    workspace.create()
    workspace.store.commit("a", events(1, 2))
    moved = WorkspaceDir.at(shutil.move(workspace.root, tmp_path / name))
    assert count(moved) == 2


@pytest.mark.slow
def test_the_printed_views_work_in_another_duckdb(earmark, tmp_path):
    earmark("import", "folder", write_label_folders(tmp_path / "sounds"), "--name", "tones")
    with duckdb.connect() as client:
        client.execute(earmark("sql", "--views").out)
        assert client.sql("SELECT count(*) FROM clips").fetchall() == [(15,)]


def test_merging_a_ledger_keeps_the_tables_that_an_append_leaves_out(workspace, rows):
    stock = Stock(workspace)
    stock.search("web", "dog", ["a", "b"])
    for item in range(40):
        stock.store.append("hits/web", events(item))
    assert len(stock.store.manifest_parts()) < 40
    assert (len(rows("FROM stored.hits")), count(workspace)) == (2, 40)


@pytest.mark.parametrize("damage", [b"", b"PAR1" + bytes(20) + b"\x10\0\0\0PAR1"])
def test_a_damaged_part_stops_no_append_is_named_and_can_be_restored(earmark, workspace, damage):
    workspace.create()
    workspace.store.append("ledger", events("first"))
    [file] = workspace.root.glob("tables/events/*")
    backup = file.read_bytes()
    file.write_bytes(damage)
    for item in range(40):
        workspace.store.append("ledger", events(item))
    assert len(workspace.store.manifest_parts()) < 40
    with pytest.raises(EarmarkError, match=f"{file.name} is damaged"):
        count(workspace)
    assert f"{file} is damaged" in earmark("sql", "events", status=1).err
    assert f"{file} is damaged" in earmark("doctor", status=1).out
    file.write_bytes(backup)
    assert count(workspace) == 41
