"""SQL's `label_key` gives what Python's does, from the keys that commits store."""

import json
from datetime import datetime

import duckdb
import pytest
from kit import files_in
from stock import Stock, clip

from earmark.workspace import database
from earmark.workspace.label_keys import label_key
from earmark.workspace.schemas.curation import Vote
from earmark.workspace.schemas.datasets import ReferenceEvent

KEYS = {
    "Dog_Bark": "dogbark",
    "ＤＯＧ　bark": "dogbark",  # noqa: RUF001
    "ﬁre": "fire",
    "ｶﾞﾗｽ": "ガラス",
    "Straße": "strasse",
    "ΟΔΟΣ": "οδοσ",
    "İz": "i\u0307z",
    "ılık": "ılık",  # noqa: RUF001
    "犬": "犬",
    "it's; -- \n quoted": "it's;--quoted",
    "_": "",
    "": "",
}
KEYS |= {f"e{code:c}\u0301": "é" for code in (0xAD, 0x200B, 0x2060, 0xFE0F, 0xFEFF, 0xE0100)}
MANY = [*KEYS, *(f"a{code:c}" for code in range(1, 0x2200, 7)), "NUL\0", "ESC\x1b[2J"]
STORED_KEYS = "SELECT label, label_key(label) FROM events"


def events(*labels):
    return {"events": [ReferenceEvent("item", 0, 1, label) for label in labels]}


def manifest(workspace):
    return json.loads(workspace.store.manifest.read_text())


def write_old_manifest(workspace, format_number):
    """As an earmark that stored no label keys would have left it."""
    old = {"format": format_number, "parts": manifest(workspace)["parts"]}
    workspace.store.manifest.write_text(json.dumps(old))


@pytest.fixture
def other_client(earmark):
    def run(select):
        with duckdb.connect() as client:
            client.execute(earmark("sql", "--views").out)
            return client.sql(select).fetchall()

    return run


def test_a_key_ignores_case_width_separators_and_invisible_characters():
    assert {label: label_key(label) for label in KEYS} == KEYS


def test_sql_gives_pythons_key_for_text_that_is_not_stored(workspace):
    select = "SELECT label_key(unnest) AS key FROM unnest($labels)"
    keys = database.query(workspace, select, labels=[*MANY, None])["key"].to_pylist()
    assert keys == [*map(label_key, MANY), None]


def test_every_client_gives_pythons_key_for_stored_labels(earmark, workspace, rows, other_client):
    workspace.create()
    workspace.store.commit("a", events(*MANY, None))
    expected = {label: label_key(label) for label in MANY} | {None: None}
    assert dict(rows(STORED_KEYS)) == dict(other_client(STORED_KEYS)) == expected
    assert not {"\0", "\x1b"} & set(earmark("sql", "--views").out)


@pytest.fixture
def python_label_key(monkeypatch):
    """Replace the function that DuckDB calls. It is bound when a DuckDB starts."""

    def use(function):
        monkeypatch.setattr(database, "label_key", function)
        instance = database._new_instance()
        monkeypatch.setattr(database, "_shared_instance", lambda _: instance)

    return use


def test_a_query_does_not_compute_a_stored_key_again(workspace, rows, python_label_key):
    workspace.create()
    workspace.store.commit("a", events("Straße"))
    python_label_key(lambda label: "computed")
    select = "SELECT label_key(label), label_key('new') FROM events"
    assert rows(select) == [("strasse", "computed")]


def test_another_client_matches_a_literal_whatever_its_case_and_separators(workspace, other_client):
    Stock(workspace).dataset("d", [clip("a", "ＤＯＧ　bark"), clip("b", "rain")])  # noqa: RUF001
    select = "SELECT clip_id FROM labels WHERE label_key(label) = label_key('Dog_Bark ')"
    assert other_client(select) == [("a",)]


@pytest.mark.slow
def test_the_printed_views_can_be_loaded_again_into_a_database_file(earmark, workspace, tmp_path):
    workspace.create()
    for part_id, label in enumerate(["Straße", "ﬁre"]):
        workspace.store.commit(str(part_id), events(label))
        with duckdb.connect(tmp_path / "mine.duckdb") as client:
            client.execute(earmark("sql", "--views").out)
    with duckdb.connect(tmp_path / "mine.duckdb") as client:
        assert dict(client.sql(STORED_KEYS).fetchall()) == {"Straße": "strasse", "ﬁre": "fire"}


def test_commits_and_appends_store_keys_and_a_drop_forgets_them(workspace):
    stock = Stock(workspace)
    stock.dataset("d", [clip("a", "Dog", "Rain"), clip("b")])
    stock.search("web", "Car horn", ["c"])
    keys = {"Dog": "dog", "Rain": "rain", "Car horn": "carhorn"}
    assert manifest(workspace)["label_keys"] == keys
    workspace.store.drop(["dataset/d@1"])
    assert manifest(workspace)["label_keys"] == {"Car horn": "carhorn"}


@pytest.mark.slow
@pytest.mark.parametrize("format_number", [1, 2])
def test_a_workspace_without_keys_is_read_unchanged_and_its_next_commit_adds_them(
    workspace, rows, other_client, format_number
):
    workspace.create()
    workspace.store.commit("a", events(*KEYS))
    votes = [
        Vote("item", 0, 1, label, f"rater {turn}", True, False, turn, datetime(2026, 1, 1))  # noqa: DTZ001
        for turn, label in enumerate(["Straßenlärm", "STRASSENLA\u0308RM", "straßen_lärm"])
    ]
    workspace.store.append("votes", {"votes": votes})
    stored = manifest(workspace)["label_keys"]
    write_old_manifest(workspace, format_number)

    before = files_in(workspace.root)
    for run in (rows, other_client):
        assert dict(run(STORED_KEYS)) == KEYS
        assert run("SELECT votes, present FROM verdicts") == [(3, True)]
    assert files_in(workspace.root) == before

    workspace.store.commit("b", events())
    assert manifest(workspace)["label_keys"] == stored


@pytest.mark.parametrize("damage", [lambda file: file.unlink(), lambda file: file.write_text("?")])
def test_an_unreadable_file_does_not_stop_the_migration(workspace, rows, damage):
    workspace.create()
    workspace.store.commit("a", events("Straße"))
    [file] = workspace.root.glob("tables/events/*")
    backup = file.read_bytes()
    write_old_manifest(workspace, 2)
    damage(file)
    workspace.store.commit("b", events("ﬁre"))
    assert manifest(workspace)["label_keys"] == {"ﬁre": "fire"}
    file.write_bytes(backup)
    assert dict(rows(STORED_KEYS)) == {"Straße": "strasse", "ﬁre": "fire"}


def test_ctrl_c_while_python_computes_a_key_is_not_reported_as_bad_sql(rows, python_label_key):
    def interrupted(label):
        raise KeyboardInterrupt

    python_label_key(interrupted)
    with pytest.raises(KeyboardInterrupt):
        rows("SELECT label_key('x' || range) FROM range(3)")
