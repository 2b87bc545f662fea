import csv
import io
import json
import os
import re
import subprocess
import sys
import threading
from signal import SIGTERM

import pytest
from rich.text import Text
from stock import Stock, clip

from earmark import sql
from earmark.sql import columns, parsing
from earmark.workspace import database

PROMISED = {
    "datasets": "dataset version parent parent_version made_by created_at",
    "clips": "dataset clip_id item_id source start_s end_s split group_id status reason",
    "labels": "dataset clip_id label",
    "hits": "dataset query label rank item_id title duration_s found_at",
    "fetches": "item_id source attempted_at outcome reason",
    "runs": "run run_version dataset version model seed best_epoch study condition created_at",
    "scores": "run dataset clip_id label score",
    "metrics": "run run_version dataset version split truth metric label value n_clips",
    "detections": "run dataset clip_id start_s end_s label score",
    "precision_at_k": "run dataset level truth label k precision",
    "stages": "job stage dataset status started_at seconds error",
}


@pytest.mark.slow
@pytest.mark.parametrize("view", PROMISED)
def test_a_view_has_its_promised_columns(earmark, view):
    header = earmark("sql", view, "--format", "csv").out
    assert set(PROMISED[view].split()) <= set(header.strip().split(","))


def test_with_no_query_the_views_and_reports_are_listed(earmark):
    listed = json.loads(earmark("sql", "--format", "json").out)
    assert {(row["kind"], row["name"]) for row in listed} >= {
        ("view", "clips"),
        ("report", "leaks"),
    }
    assert all(row["about"].endswith(".") for row in listed)


@pytest.mark.slow
@pytest.mark.parametrize("name", sql.folder("reports"))
def test_a_report_runs_on_an_empty_workspace(earmark, name):
    assert isinstance(json.loads(earmark("sql", name, "--format", "json").out), list)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELEC 1 FROM", "syntax error"),
        ('FROM clips WHERE dataset = "web"', "Text goes in single quotes: 'web'."),
        ("SELECT label FROM (SELECT dataset FROM labels)", "not found in FROM clause"),
        ("SELECT * FROM clip", '"clips"'),
        ("FROM stored.labels", 'No view "labels" in that schema.'),
        ("last_nite", 'Did you mean "last_night"?'),
        (" ", "empty"),
    ],
)
def test_bad_sql_gets_a_short_message(earmark, workspace, query, message):
    ran = earmark("sql", query, status=2)
    assert message in ran.err
    assert len(ran.err.splitlines()) <= 2
    assert not workspace.root.exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("query", "advice"),
    [
        (
            "SELECT ap FROM metrics",
            ["has: run, run_version,", "WHERE metric = 'ap'", "`earmark sql label_ap` has ap."],
        ),
        ("SELECT l.Lable FROM recent.labels l", ['in labels. Did you mean "label"?']),
        ("FROM clips JOIN labels USING (label)", ['No column "label" in clips.']),
    ],
)
def test_an_unknown_column_gets_the_views_columns_and_where_to_look(earmark, query, advice):
    said = earmark("sql", query, status=2).err
    assert [text for text in advice if text not in said] == []
    assert "Binder" not in said


def test_a_view_is_described_whether_or_not_its_file_explains_it(earmark, monkeypatch):
    monkeypatch.setitem(sql.folder("views"), "bare", "SELECT 'a' AS dataset, 1 AS n")
    assert json.loads(earmark("sql", "--describe", "bare", "--format", "json").out) == [
        {"column": "dataset", "type": "VARCHAR", "meaning": "the dataset's name"},
        {"column": "n", "type": "INTEGER", "meaning": None},
    ]
    said = earmark("sql", "--describe", "Epochs").out
    assert said.startswith("epochs: Each run's training curves.\n")
    assert re.search(r"val_loss +DOUBLE +the loss on", said)
    assert 'Did you mean "epochs"?' in earmark("sql", "--describe", "epoch", status=2).err


@pytest.mark.slow
def test_a_view_explains_only_columns_that_it_has(workspace):
    views = sql.folder("views")
    for view, names in database.columns_of(workspace, list(views)).items():
        assert columns.meanings(views[view]).keys() <= {*names, *columns.meanings("")}, view
    assert not views.keys() & sql.folder("reports").keys()


@pytest.mark.slow
def test_every_column_of_a_named_report_is_explained(workspace):
    reports = sql.folder("reports")
    unexplained = [
        (report, name)
        for report, names in database.columns_of(workspace, list(reports)).items()
        for name in names
        if name not in columns.meanings(reports[report])
    ]
    assert unexplained == []


def test_a_named_report_can_be_filtered_like_a_view(workspace, rows):
    Stock(workspace).dataset("d", [clip("a", "dog"), clip("b", "dog"), clip("c", "cat")])
    assert rows("SELECT clips FROM Label_Histogram WHERE label = 'dog'") == [(2,)]


def test_a_wide_result_keeps_its_words_whole_in_a_narrow_terminal(earmark, workspace, monkeypatch):
    Stock(workspace).dataset("d", [clip(f"video-{n:04}", "dog bark") for n in range(60)])
    for name, value in {"TTY_COMPATIBLE": "1", "COLUMNS": "80", "TERM": "xterm"}.items():
        monkeypatch.setenv(name, value)
    ran = earmark("sql", "SELECT * FROM clips ORDER BY clip_id")
    text = Text.from_ansi(ran.out).plain
    assert max(map(len, text.splitlines())) <= 80
    first = text.partition("\n\n")[0]
    for whole in ("clip_id: video-0000", "labels: dog bark", "https://example.org/video-0000"):
        assert whole in first
    assert "The first 50 of 60 rows" in ran.err
    narrow = earmark("sql", "SELECT clip_id, status FROM clips ORDER BY 1 LIMIT 1").out
    assert Text.from_ansi(narrow).plain.split()[-2:] == ["video-0000", "pending"]


def test_a_view_is_found_however_a_query_spells_it(workspace, rows):
    Stock(workspace).dataset("d", [clip("a", "dog"), clip("b", "dog")])
    for source in (
        'recent."clips"',
        '"stored".clips',
        '"Recent" . /* the latest */ CLIPS',
        'memory."stored_recent"."clips"',
        "(SELECT 'é' AS \"as\"), clips",
        "(WITH clips AS (FROM clips) FROM clips)",
        "query_table('recent.' || 'clips')",
        "(PIVOT recent.clips ON split USING count(*))",
    ):
        assert rows(f"SELECT count(*) FROM {source}") == [(2,)], source


def test_a_query_sets_up_only_the_views_that_it_reads():
    assert list(sql.views("SELECT 'clips', query AS runs FROM fetches -- metrics")) == ["fetches"]
    for folder in ("views", "reports", "queries", "checks", "queues"):
        assert [
            name for name, text in sql.folder(folder).items() if not parsing.references(text)
        ] == []


def test_json_keeps_types(earmark):
    select = "SELECT sum(2) n, 0.5 x, 'nan'::DOUBLE y, TIMESTAMP '2026-01-02 03:04:05' t, [1] l"
    assert json.loads(earmark("sql", select, "--format", "json").out) == [
        {"n": 2, "x": 0.5, "y": None, "t": "2026-01-02T03:04:05Z", "l": [1]}
    ]


def test_a_spreadsheet_gets_no_formula_and_ids_stay_as_they_are(earmark):
    select = "SELECT '=cmd()' a, '-2+3' b, '--PJHxphWEs' c, -1 d"
    [_, row] = csv.reader(io.StringIO(earmark("sql", select, "--format", "csv").out))
    assert row == ["'=cmd()", "'-2+3", "--PJHxphWEs", "-1"]


@pytest.mark.parametrize(
    ("format", "cell"),
    [
        ("table", "[bold]a|b_c & 5%\N{REPLACEMENT CHARACTER}"),
        ("markdown", r"| \[bold\]a\|b\_c \& 5%"),
        ("latex", r"{[}bold{]}a\textbar{}b\_c \& 5\%"),
    ],
)
def test_text_stays_text(earmark, format, cell):
    assert cell in earmark("sql", "SELECT '[bold]a|b_c & 5%' || chr(27) t", "--format", format).out


@pytest.mark.parametrize("command", [["--help"], ["sql", "FROM clips"]])
def test_a_quick_command_loads_neither_prefect_nor_torch(workspace, command):
    program = [sys.executable, "-X", "importtime", "-c", "import earmark.cli as c; c.main()"]
    ran = subprocess.run([*program, "-w", workspace.root, *command], capture_output=True, text=True)
    loaded = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert (ran.returncode, "typer" in loaded) == (0, True)
    assert not loaded & {"prefect", "torch"}


def test_now_is_in_utc_like_the_stored_timestamps(workspace):
    program = [sys.executable, "-c", "import earmark.cli as c; c.main()", "-w", workspace.root]
    select = "SELECT hour(TIMESTAMPTZ '2026-01-01 12:00:00+00') AS h"
    ran = subprocess.run(
        [*program, "sql", select, "--format", "csv"],
        env={**os.environ, "TZ": "Asia/Tokyo"},
        capture_output=True,
        text=True,
    )
    assert ran.stdout == "h\n12\n"


def test_a_signal_during_a_query_ends_the_command_as_any_other_does(earmark, workspace):
    workspace.create()
    signal = threading.Timer(0.5, os.kill, (os.getpid(), SIGTERM))
    signal.start()
    try:
        # On one thread, which then looks for signals between the parts of its work.
        endless = "SET threads = 1; SELECT sum(hash(range)) FROM range(4_000_000_000)"
        earmark("sql", endless, status=130)
    finally:
        signal.cancel()
