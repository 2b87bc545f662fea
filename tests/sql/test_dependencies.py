"""DuckDB's parser decides which views a query gets. SQL of any shape must find those it needs."""

import pytest
from stock import Stock, clip

from earmark import sql
from earmark.sql import parsing

FOLDERS = ("views", "reports", "queries", "checks", "queues")


@pytest.fixture
def two_clips(workspace):
    Stock(workspace).dataset("d", [clip("a", "Dog"), clip("b", "Dog")])


@pytest.mark.parametrize("folder", FOLDERS)
def test_none_of_our_own_sql_falls_back_to_creating_every_view(folder):
    assert sql.folder(folder)
    assert [name for name, text in sql.folder(folder).items() if not parsing.references(text)] == []


@pytest.mark.parametrize(
    ("text", "views"),
    [
        ("SELECT 'FROM clips', 1 AS runs /* FROM metrics */ -- FROM scores", []),
        ("WITH clips AS (SELECT 1) FROM clips", []),
        ("WITH jobs AS (FROM jobs) FROM jobs", ["jobs"]),
        ("WITH jobs AS (SELECT 1) FROM main.jobs", ["jobs"]),
        ("FROM (WITH jobs AS (SELECT 1) FROM jobs), jobs", ["jobs"]),
        ('FROM "JOBS" AS clips', ["jobs"]),
        ("FROM stored.jobs", []),
        ("FROM jobs; FROM events", ["jobs", "events"]),
        ("DESCRIBE jobs", ["jobs"]),
        ("SUMMARIZE jobs", ["jobs"]),
        ("FROM labels", ["datasets", "labels"]),
    ],
)
def test_a_query_gets_only_the_views_that_it_reads(text, views):
    assert list(sql.dependencies(text).views) == views


def test_label_key_is_defined_only_for_a_query_or_a_view_that_calls_it():
    texts = ["FROM jobs", "SELECT 'label_key(x)'", "SELECT 'x'.LABEL_KEY()", "FROM verdicts"]
    assert [sql.dependencies(t).calls("label_key") for t in texts] == [False, False, True, True]


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [
        "WITH clips AS (SELECT * FROM clips) SELECT count(*) FROM clips",
        "WITH a AS (FROM clips), clips AS (SELECT 1) SELECT count(*) FROM a",
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT count(*) FROM clips) SELECT max(i) FROM n",
        "SELECT count(*) FROM 'clips'",
        "SELECT 1; /* ; */ SELECT count(*) FROM clips;",
        "SELECT count FROM (SUMMARIZE clips) LIMIT 1",
        "SELECT count(*) FROM (DESCRIBE labels) WHERE column_name <> 'label'",
        "SELECT train FROM (PIVOT clips ON split USING count(*) GROUP BY dataset)",
        "SELECT train FROM (PIVOT clips ON split IN ('train') USING count(*) GROUP BY dataset)",
        "SELECT count(*) FROM (UNPIVOT labels ON label)",
        "CREATE TABLE mine AS FROM recent.clips; SELECT count(*) FROM mine",
        "CREATE MACRO n() AS (SELECT count(*) FROM clips); SELECT n()",
        "SET VARIABLE n = (SELECT count(*) FROM clips); SELECT getvariable('n')",
        "PREPARE p AS SELECT count(*) FROM clips; EXECUTE p",
        "SELECT count(*) FROM memory.clips JOIN Memory.main.labels USING (clip_id)",
        "USE recent; SELECT count(*) FROM clips",
        "SELECT count(*) FROM query('FROM labels WHERE label_key(label) = ''dog''')",
        "SELECT count(*) FROM (SHOW TABLES) WHERE name IN ('clips', 'runs')",
        "SELECT count(DISTINCT view_name) FROM duckdb_views() WHERE view_name IN ('jobs', 'runs')",
        "SELECT count(*) FROM information_schema.tables WHERE table_name = 'verdicts'",
        f"SELECT count(*){' + 0' * 900} FROM clips",
    ],
    ids=lambda text: text[:60],
)
def test_sql_of_any_shape_finds_its_views(two_clips, rows, text):
    assert rows(text) == [(2,)]


def test_copy_explain_and_show_find_their_views(two_clips, rows, tmp_path):
    for source in ("labels", "(SELECT * REPLACE (label_key(label) AS label) FROM labels)"):
        rows(f"COPY {source} TO '{tmp_path}/labels.csv'")
        assert "d,a,dog" in (tmp_path / "labels.csv").read_text().lower()
    assert rows("EXPLAIN FROM clips")
    assert {name for (name,) in rows("SHOW TABLES")} == sql.folder("views").keys()
