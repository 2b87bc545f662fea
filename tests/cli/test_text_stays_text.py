"""Hostile titles, labels and names, through every place that shows or stores them.

What a browser makes of them is tested beside the report and the listening site.
"""

import csv
import io
import json
import re
import shlex
import sys
from html.parser import HTMLParser

import pytest
from fastapi.testclient import TestClient
from kit import write_tone
from stock import Stock

from earmark.report import study_outputs
from earmark.review.pages import voting_routes
from earmark.review.queues import ReviewScope
from earmark.review.server import AccessGuard, create_app
from earmark.review.state import ReviewState
from earmark.workspace.keys import safe_file_name
from earmark.workspace.settings_file import read_settings

NAME = "=../../[bold]<u>'); DROP VIEW clips; -- $x$ {0} #1"
RUN = '+../[/red]"<u>$\\frac{a$ %s'
ESCAPES = "\x1b]0;owned\x07\x9b2J\x7f"
LABELS = [NAME, f"hum{ESCAPES}"]
TITLE = f"<u>Live</u>{ESCAPES}\r=1+1"


def drives_a_terminal(text):
    return bool(re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", text))


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = set(), set()
        self.feed(html)

    def handle_starttag(self, tag, _):
        self.tags.add(tag)

    def handle_data(self, text):
        self.texts.add(text.strip())


def write_csv(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


@pytest.fixture
def imported(earmark, tmp_path):
    """The dataset NAME: a training clip and a test clip for each label."""
    listed = [["source", "id", "labels", "split"]]
    for n in range(4):
        file = write_tone(tmp_path / f"{n}.wav", seed=n)
        listed.append([file, f"../{n}", LABELS[n % 2], "train" if n < 2 else "test"])
    return earmark("import", "csv", write_csv(tmp_path / "list.csv", listed), "--name", NAME)


@pytest.fixture
def scored(earmark, imported, tmp_path):
    """The run RUN, in two versions. Returns what the last `evaluate` said."""
    for best in (0, 1):
        scores = [[f"../{n}", x, int(x == LABELS[(n + best) % 2])] for n in (2, 3) for x in LABELS]
        path = write_csv(tmp_path / "scores.csv", [["clip_id", "label", "score"], *scores])
        said = earmark("evaluate", RUN, NAME, "--scores", path)
    return said


@pytest.fixture
def on_a_terminal(monkeypatch, capsys):
    monkeypatch.setattr(type(sys.stdout), "isatty", lambda _: True)
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setenv("TERM", "dumb")  # So that any escape code is the text's, and not Rich's.


@pytest.mark.slow
def test_commands_print_names_as_they_are_and_no_escape_code(earmark, imported, scored):
    for ran, shown in [
        (imported, [NAME]),
        (scored, [NAME, RUN, "hum"]),
        (earmark("status"), [NAME, RUN]),
        (earmark("compare", RUN, "--on", NAME), [NAME, RUN]),
        (earmark("sql", "labels"), [NAME, "hum"]),
        (earmark("remove", NAME, status=2), [f"{RUN}@2/{NAME}@1", "the comparisons"]),
        (earmark("fetch", f"[bold]{ESCAPES}", status=2), ['"[bold]', NAME]),
        (earmark("expand", NAME, "--pad", 1, "--name", f"[red]{ESCAPES}", status=2), ["[red]"]),
    ]:
        assert not drives_a_terminal(ran.out + ran.err), ran
        assert all(text in ran.out + ran.err for text in shown), ran


@pytest.mark.parametrize("format", ["table", "csv", "json", "markdown", "latex"])
def test_no_format_lets_a_title_drive_a_terminal(earmark, workspace, on_a_terminal, format):
    Stock(workspace).search("web", "dog", [TITLE])
    shown = earmark("sql", "SELECT title FROM hits", "--format", format).out
    assert "Live" in shown
    assert not drives_a_terminal(shown)


def test_a_pipe_gets_a_title_whole_and_in_one_cell(earmark, workspace):
    Stock(workspace).search(NAME, "dog", [TITLE])
    select = "SELECT title, dataset FROM hits"
    as_json = earmark("sql", select, "--format", "json").out
    assert json.loads(as_json) == [{"title": TITLE, "dataset": NAME}]
    as_csv = io.StringIO(earmark("sql", select, "--format", "csv").out, newline="")
    assert list(csv.reader(as_csv))[1:] == [[TITLE, f"'{NAME}"]]


def test_init_stores_labels_as_they_were_typed(earmark, workspace):
    labels = [*LABELS, RUN]
    said = earmark("init", *labels).out
    assert NAME in said
    assert not drives_a_terminal(said)
    assert list(read_settings(workspace).crawl.labels) == labels


def test_the_command_that_status_suggests_survives_a_shell(earmark, imported):
    [suggested] = re.findall("Next: (.*)", earmark("status").out)
    assert shlex.split(suggested) == ["earmark", "fetch", NAME]


@pytest.mark.slow
def test_names_are_found_by_queries_and_removed_by_name(earmark, scored, rows):
    tested = "SELECT DISTINCT run, dataset, label FROM scores ORDER BY label"
    assert rows(tested) == [(RUN, NAME, label) for label in LABELS]
    earmark("remove", NAME, "--yes")
    assert rows("FROM clips") + rows("FROM scores") == []


@pytest.mark.slow
def test_the_report_shows_names_and_obeys_none(earmark, scored, workspace):
    earmark("compare", RUN, "--on", NAME)
    earmark("report")
    page = Page(workspace.report.read_text())
    assert {NAME, RUN, *LABELS} <= page.texts
    assert "u" not in page.tags


def test_an_export_stays_in_its_folder_and_imports_as_it_was(earmark, imported, tmp_path, rows):
    before, out = set(tmp_path.iterdir()), tmp_path / "out"
    earmark("export", NAME, out)
    assert set(tmp_path.iterdir()) == before | {out}
    with (out / "clips.csv").open(newline="") as file:
        assert not any(cell.startswith(tuple("=+@")) for row in csv.reader(file) for cell in row)
    card = (out / "README.md").read_text()
    assert "<u>" not in card
    assert not drives_a_terminal(card)

    earmark("import", "csv", out / "clips.csv", "--name", "back")
    agreeing = "SELECT count(*) FROM clips GROUP BY clip_id, labels, split"
    assert rows(agreeing) == [(2,)] * 4


@pytest.mark.slow
def test_the_listening_site_shows_names_and_keeps_votes_on_labels(
    earmark, imported, workspace, tmp_path, rows
):
    earmark("export", NAME, tmp_path / "out", "--as", "paths")  # Which checks the files.
    hearing = ReviewState.start(workspace, ReviewScope(datasets=[NAME]), votes=1)
    seat = {"rater": RUN, "queue": "sample"}
    with TestClient(
        create_app(voting_routes(hearing), AccessGuard(hearing.secret, False)), "http://127.0.0.1"
    ) as site:
        hand = site.post("/assign", json=seat).json()
        while hand["questions"]:
            answer = {"question": hand["questions"][0]["id"], "answer": "correct"}
            hand = site.post("/answer", json=seat | answer).json()
        results = Page(site.get("/results").text)
        desk = Page(site.get("/listen/sample", params={"rater": RUN}).text)
    assert {NAME, *LABELS, RUN} <= results.texts | desk.texts
    assert "u" not in results.tags | desk.tags
    assert rows("SELECT DISTINCT rater, label FROM votes ORDER BY 2") == [(RUN, x) for x in LABELS]


@pytest.mark.parametrize("text", [NAME, RUN, TITLE, "..", "-rf", "/etc/passwd"])
def test_no_name_becomes_a_path_or_an_option(workspace, text):
    assert re.fullmatch(r"[a-z0-9][a-z0-9-]*", safe_file_name(text))
    assert study_outputs.folder(workspace, text).resolve().parent == workspace.root / "studies"
