"""The marks "simulated" and "agreement with the query" survive an export and an import."""

from dataclasses import replace

import pytest
from kit import write_tone
from stock import Stock, clip

pytestmark = pytest.mark.slow

MARKS = "SELECT simulated, labelled_by_query FROM datasets WHERE latest AND dataset = '{}'"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def fetched(workspace, tmp_path):
    def run(source, made_by):
        url = f"http://127.0.0.1:1/{source}/watch/video"
        path = str(write_tone(tmp_path / "video.wav"))
        listed = replace(clip("video", "dog"), source=source, url=url, path=path)
        Stock(workspace, source).dataset("web", [listed], made_by)

    return run


@pytest.mark.parametrize(
    ("form", "source", "made_by"),
    [("ids", "sandbox", "crawl"), ("paths", "sandbox", "import"), ("paths", "site", "crawl")],
)
def test_an_import_has_the_marks_of_what_was_exported(
    earmark, fetched, rows, form, source, made_by
):
    fetched(source, made_by)
    earmark("export", "web", "out", "--as", form)
    earmark("import", "csv", "out/clips.csv", "--name", "back")
    assert rows(MARKS.format("back")) == [(source == "sandbox", made_by == "crawl")]


def test_marks_pass_on_to_derived_datasets_and_their_exports(
    earmark, workspace, fetched, rows, tmp_path
):
    fetched("sandbox", "crawl")
    earmark("export", "web", "out")
    earmark("import", "csv", "out/clips.csv", "--name", "back")
    earmark("expand", "back", "--pad", 1, "--name", "wide")
    stock = Stock(workspace)
    stock.run("m", "wide")
    stock.evaluation("m", "wide", {"dog": 0.5})
    assert rows("SELECT simulated, measures FROM evaluations") == [
        (True, "agreement with the query")
    ]
    earmark("export", "wide", "again")
    card = (tmp_path / "again/README.md").read_text()
    assert "**Simulated.**" in card
    assert "**The labels come from search queries**" in card


def test_a_list_that_gains_only_its_mark_is_a_new_version(earmark, rows, tmp_path):
    for marks, version in [("", 1), ("labelled by query", 2), ("labelled by query", 2)]:
        (tmp_path / "clips.csv").write_text(f"source,labels,marks\n--PJHxphWEs,dog,{marks}")
        assert f"back@{version}" in earmark("import", "csv", "clips.csv", "--name", "back").out
        assert rows(MARKS.format("back")) == [(False, bool(marks))]
