"""Compaction may change how long a query takes, and nothing else."""

import errno
import json
import signal
import subprocess
import sys
import threading
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
import pytest
from stock import Stock, clip

from earmark import sql
from earmark.orchestration.jobs import Job
from earmark.workspace import WorkspaceDir, compaction, database

DUE = compaction.COMPACT_AT_FILES
RUNS = "SELECT count(*) FROM runs"


@pytest.fixture
def stock(workspace):
    """One run short of a compaction."""
    stock = Stock(workspace)
    for version in range(1, DUE):
        stock.run("m", "d", version)
    return stock


def files_read(workspace, table):
    with workspace.store.snapshot() as snapshot:
        return snapshot.files_to_read(table)


@pytest.mark.slow
def test_no_view_changes_when_an_older_workspace_is_compacted(workspace):
    stock, items = Stock(workspace), [f"v{n}" for n in range(DUE)]
    stock.fetch(items)
    for night in range(1, DUE + 1):
        stock.dataset("d", [clip(item, "dog") for item in items[:night]], "crawl", night)
        stock.run("m", "d", night)
        stock.evaluation("m", "d", {"dog": 1 / night}, night, night)
    manifest = json.loads(workspace.store.manifest.read_text())
    workspace.store.manifest.write_text(json.dumps({"format": 1, "parts": manifest["parts"]}))

    def every_view():
        with database.connect(workspace) as connection:
            views = sql.folder("views")
            return {v: connection.sql(f"FROM {v} ORDER BY ALL").fetchall() for v in views}

    before = every_view()
    assert (len(before["runs"]), len(files_read(workspace, "runs"))) == (DUE, DUE)
    workspace.store.commit("anything", {"events": []})
    workspace.store.sweep(Path.unlink)
    for table in ("datasets", "runs", "epochs", "evaluations", "metrics"):
        assert len(files_read(workspace, table)) == 1
    assert every_view() == before


@pytest.mark.slow
def test_a_reader_during_compaction_sees_every_commit_whole(workspace, stock, rows, monkeypatch):
    monkeypatch.setattr(compaction, "COMPACT_AT_FILES", 2)
    monkeypatch.setattr(compaction, "_MAX_ROWS", 20)

    def write():
        for version in range(DUE, DUE + 30):
            stock.run("m", "d", version)

    writer, seen = threading.Thread(target=write), []
    with database.connect(workspace, RUNS) as early:
        writer.start()
        while writer.is_alive():
            seen += rows(
                "SELECT count(*), max(run_version), (FROM stored.epochs SELECT count(*)) FROM runs"
            )
        assert early.sql(RUNS).fetchall() == [(DUE - 1,)]
    assert all((latest, epochs) == (runs, 3 * runs) for runs, latest, epochs in seen)
    assert rows(RUNS) == [(DUE + 29,)]
    assert len(files_read(workspace, "runs")) <= 4


@pytest.mark.slow
def test_printed_views_outlast_their_compacted_file_and_the_next_job(earmark, workspace, stock):
    stock.run("m", "d", DUE)
    [compacted] = files_read(workspace, "runs")
    with duckdb.connect() as client:
        client.execute(earmark("sql", "--views").out)
        for version in range(DUE + 1, 2 * DUE + 1):
            stock.run("m", "d", version)
        with Job.new(workspace, "crawl", dataset="web").running():
            assert compacted not in files_read(workspace, "runs")
        assert client.sql(RUNS).fetchall() == [(DUE,)]
    earmark("gc")
    assert not (workspace.root / compacted).exists()


def test_a_replaced_dropped_or_lost_part_leaves_no_compacted_row(workspace, stock, rows):
    for version in range(DUE, DUE + 3):
        stock.run("m", "d", version)
    stock.run("m", "other", 1)
    assert rows("SELECT dataset FROM runs WHERE run_version = 1") == [("other",)]
    workspace.store.drop(["run/m@2"])
    assert len(files_read(workspace, "runs")) == 1
    (workspace.root / workspace.store.manifest_parts()["run/m@3"].files["run_clips"]).unlink()
    assert rows("SELECT run_version FROM runs ORDER BY 1 LIMIT 2") == [(1,), (4,)]


def test_a_lost_compacted_file_loses_no_row(workspace, stock, rows):
    stock.run("m", "d", DUE)
    [compacted] = files_read(workspace, "runs")
    (workspace.root / compacted).unlink()
    assert (rows(RUNS), workspace.store.missing_files()) == ([(DUE,)], [])


def test_a_commit_succeeds_with_no_room_for_compaction(workspace, stock, rows, monkeypatch):
    write = pq.write_table

    def with_little_room(table, file, **options):
        if "epoch" in table.column_names and len(table) > 3:
            file.write(b"PAR1")
            raise OSError(errno.ENOSPC, "No space left on device")
        write(table, file, **options)

    monkeypatch.setattr(pq, "write_table", with_little_room)
    stock.run("m", "d", DUE)
    assert rows("SELECT count(*) FROM stored.epochs") == [(3 * DUE,)]
    assert len(list(workspace.root.glob("tables/epochs/*"))) == DUE


def test_a_damaged_file_stops_no_commit(workspace, stock):
    (workspace.root / workspace.store.manifest_parts()["run/m@1"].files["epochs"]).write_text(
        "damaged"
    )
    stock.run("m", "d", DUE)
    assert f"run/m@{DUE}" in workspace.store.parts()


def test_a_kill_between_compaction_and_its_manifest_leaves_no_trace(workspace, stock, rows):
    script = f"""
import os, sys
from stock import Stock
from earmark.workspace import WorkspaceDir, compaction

def then_die(*arguments, compact=compaction.compact):
    compact(*arguments)
    os.kill(os.getpid(), 9)

compaction.compact = then_die
Stock(WorkspaceDir.at(sys.argv[1])).run("m", "d", {DUE})
"""
    command = [sys.executable, "-c", script, workspace.root]
    assert subprocess.run(command, cwd=Path(__file__).parents[1]).returncode == -signal.SIGKILL
    assert rows(RUNS) == [(DUE - 1,)]
    workspace.store.sweep(Path.unlink)
    assert len(list(workspace.root.glob("tables/runs/*"))) == DUE - 1
    Stock(WorkspaceDir.at(workspace.root)).run("m", "d", DUE)
    assert (rows(RUNS), len(files_read(workspace, "runs"))) == ([(DUE,)], 1)
