import io

import pytest
from kit import files_in

from earmark import sql
from earmark.orchestration.jobs import Job

pytestmark = pytest.mark.slow


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def derived_datasets(earmark, trained):
    earmark("expand", "tones", "--pad", 1, "--name", "wide")
    earmark("corrupt", "wide", "--rate", 20, "--name", "noisy")


def test_remove_lists_dependants_and_refuses_when_it_cannot_ask(
    earmark, derived_datasets, workspace
):
    before = files_in(workspace.root)
    result = earmark("remove", "tones", status=2)
    for dependant in ("dataset wide@1", "dataset noisy@1", "run tagger@1", "evaluation tagger@1"):
        assert dependant in result.out
    assert "--yes" in result.err
    assert files_in(workspace.root) == before


@pytest.mark.parametrize(("answer", "status", "runs"), [("n", 1, 1), ("", 1, 1), ("y", 0, 0)])
def test_remove_asks_first(earmark, trained, rows, monkeypatch, answer, status, runs):
    monkeypatch.setattr("sys.stdin", Terminal(f"{answer}\n"))
    earmark("remove", "tagger", status=status)
    assert len(rows("FROM runs")) == runs


def test_no_view_keeps_a_trace_but_the_history(earmark, derived_datasets, workspace, rows):
    earmark("remove", "tones", "--yes")
    filled = {view for view in sql.views() if rows(f"FROM {view}")}
    assert filled == {"jobs", "stages", "files", "recordings", "review_rules"}
    assert list(workspace.runs.iterdir()) == []


def test_removing_a_child_leaves_its_parent_and_their_run(earmark, derived_datasets, rows):
    earmark("remove", "wide", "--yes")
    assert rows("SELECT dataset FROM datasets") == [("tones",)]
    assert rows("SELECT DISTINCT run FROM metrics") == [("tagger",)]


def test_one_version_can_go_and_its_number_is_never_used_again(earmark, trained, tones, rows):
    again = ("import", "folder", tones, "--name", "tones", "--seed", 1, "--replace")
    earmark(*again)
    earmark("remove", "tones@2", "--yes")
    assert rows("SELECT version, latest FROM datasets") == [(1, True)]
    assert rows("FROM detections")
    earmark(*again)
    assert rows("SELECT version FROM datasets ORDER BY 1") == [(1,), (3,)]


def test_a_name_that_is_used_again_inherits_nothing(earmark, crawl, tones, rows):
    crawl("web")
    earmark("expand", "web", "--pad", 1, "--name", "wide")
    earmark("remove", "web", "--yes")
    earmark("import", "folder", tones, "--name", "web")
    assert rows("SELECT dataset, version FROM datasets") == [("web", 2)]
    assert rows("FROM hits") == []
    assert "crawl" not in earmark("status").out


def test_a_shared_name_needs_its_kind(earmark, trained, tones, rows):
    earmark("import", "folder", tones, "--name", "tagger")
    assert "--dataset or --run" in earmark("remove", "tagger", "--yes", status=2).err
    earmark("remove", "tagger", "--dataset", "--yes")
    assert rows("SELECT dataset FROM datasets") == [("tones",)]
    assert rows("SELECT run FROM runs") == [("tagger",)]
    assert 'Did you mean "tones"?' in earmark("remove", "tone", status=2).err


def test_remove_refuses_beside_a_running_job(earmark, trained, workspace, rows):
    with Job.new(workspace, "features", dataset="tones").running():
        assert "A job is running" in earmark("remove", "tones", "--yes", status=1).err
    assert rows("SELECT dataset FROM datasets") == [("tones",)]
