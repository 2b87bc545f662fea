"""Queries on the latest versions leave the files of older ones unopened."""

import pytest
from stock import Stock, clip

from earmark import sql
from earmark.workspace import database
from earmark.workspace.schemas.runs import StudyInfo, StudyItem


@pytest.fixture
def stock(workspace):
    """Version N of "d" has N clips. The latest run was trained on d@1, and last tested on d@4."""
    stock, items = Stock(workspace), list("abcde")
    stock.download(items)
    for version in range(1, 6):
        stock.dataset("d", [clip(item, "dog") for item in items[:version]], version=version)
    for run_version, tested_on in {1: [2], 2: [3, 4]}.items():
        stock.run("m", "d", run_version)
        for version in tested_on:
            stock.evaluation("m", "d", {"dog": 0.5}, run_version, version)
    return stock


def versions_read(workspace, table, **parameters):
    select = f"SELECT DISTINCT version FROM stored_recent.{table} ORDER BY 1"
    with database.connect(workspace, select, parameters) as connection:
        return [version for (version,) in connection.sql(select).fetchall()]


def test_recent_is_the_latest_versions_and_their_inputs(workspace, stock):
    assert versions_read(workspace, "clips") == [1, 4, 5]
    assert versions_read(workspace, "scores") == [4]


def test_a_version_that_a_query_or_a_study_names_is_recent(workspace, stock):
    assert versions_read(workspace, "clips", dataset="d", version=3) == [1, 3, 4, 5]
    assert versions_read(workspace, "scores", run="m", run_version=1) == [2, 4]
    plan = StudyInfo("density", (0,), ("pad0",), None, False, False)
    pinned = {"study": "s", "pins": "", "dataset": "d", "version": 2}
    stock.store.commit("study/s", {"studies": [plan], "study_items": [StudyItem("a")]}, pinned)
    assert versions_read(workspace, "clips") == [1, 2, 4, 5]


def test_when_the_latest_is_lost_the_one_before_is_read(workspace, stock, rows):
    for lost in ("dataset/d@5", "dataset/d@4"):
        (workspace.root / stock.store.manifest_parts()[lost].files["clips"]).unlink()
    assert rows("SELECT version, count(*) FROM clips GROUP BY ALL") == [(3, 3)]
    assert rows("SELECT count(*) FROM scores") == [(4,)]


def test_status_and_the_reports_open_no_older_clips_or_scores(earmark, workspace, stock):
    listed = stock.store.manifest_parts()
    for part_id, table in (("dataset/d@2", "clips"), ("evaluation/m@1/d@2", "scores")):
        (workspace.root / listed[part_id].files[table]).write_text("unreadable")
    assert "5 ready" in earmark("status").out
    assert len(database.rows(workspace, sql.report("leaderboard"))) == 1
    for name, select in sql.folder("reports").items():
        views = " ".join(sql.views(select).values())
        assert not [t for t in ("clips", "scores") if f"stored.{t}" in select + views], name
