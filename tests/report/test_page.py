import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import pytest
from kit import write_label_folders
from stock import NIGHT, Stock, at, clip

from earmark import sql
from earmark.report import page
from earmark.report.page import is_done, write_report
from earmark.workspace import filesystem
from earmark.workspace.schemas.jobs import JobEvent, JobFileConfig, StageEvent

pytestmark = pytest.mark.slow


@pytest.fixture
def stock(workspace):
    stock = Stock(workspace)
    stock.dataset("mine", [clip("a", "dog")])
    return stock


def sections(workspace):
    html = write_report(workspace).read_text()
    return dict(re.findall(r'<section id="(\w+)">(.*?)</section>', html, re.DOTALL))


def test_an_empty_workspace_says_how_to_start(workspace, earmark):
    workspace.create()
    assert earmark("report").out.strip() == str(workspace.report)
    assert "Nothing here yet" in workspace.report.read_text()


def test_an_import_alone_shows_only_the_datasets_and_cites_their_reports(stock, workspace):
    shown = sections(workspace)
    assert list(shown) == ["datasets"]
    assert re.findall(r"earmark sql (\w+)", shown["datasets"]) == [
        "dataset_sizes",
        "label_histogram",
    ]
    assert "simulated" not in workspace.report.read_text()


def test_only_the_sandboxs_row_is_marked_in_a_mixed_table(stock, workspace):
    Stock(workspace, "sandbox").dataset("practice", [clip("b", "dog")])
    table = re.findall(r"<tr><td.*?>(\w+)(.*?)</tr>", sections(workspace)["datasets"])
    assert {name: "simulated" in rest for name, rest in table} == {"mine": False, "practice": True}


def test_many_labels_are_summarised_and_a_studys_runs_are_left_out(stock, workspace):
    for run, study in (("plain", None), ("one-of-a-grid", "density")):
        stock.run(run, "mine", study=study)
        stock.evaluation(run, "mine", {f"sound {n}": n / 527 for n in range(527)})
    shown = sections(workspace)
    for name in ("runs", "training", "labels", "precision"):
        assert "plain" in shown[name]
        assert "one-of-a-grid" not in shown[name]
    at_a_glance, folded = shown["labels"].split("<details>")
    assert at_a_glance.count("sound ") == 20
    assert folded.count("sound ") == 527
    assert "these metrics mean little" in shown["runs"]  # There are four test clips.
    assert "Kept epoch 2 of 3" in shown["training"]


def test_the_first_screen_names_a_failed_job_and_the_command_that_finishes_it(
    earmark, workspace, tmp_path, monkeypatch
):
    def first_screen():
        html = write_report(workspace).read_text()
        return html.partition('id="summary"')[2].partition("<nav>")[0]

    def fill_the_disk(*_, **__):
        raise OSError(28, "No space left on device")

    earmark("import", "folder", write_label_folders(tmp_path / "sounds"), "--name", "tones")
    assert "earmark fetch tones" in first_screen()
    monkeypatch.setattr(filesystem, "atomic_write", fill_the_disk)
    earmark("features", "tones", status=1)
    monkeypatch.undo()
    shown = first_screen()
    assert "failed in" in shown
    assert "The disk is full" in shown
    assert re.findall("<code>(.*?)</code>", shown)[0] == "earmark retry"


def test_a_report_is_up_to_date_until_the_data_changes(stock, workspace):
    assert not is_done(workspace)
    for change in (
        lambda: stock.fetch(["a"]),
        lambda: stock.dataset("mine", [clip("a", "cat")]),
        lambda: workspace.store.drop(["dataset/mine@1"]),
    ):
        write_report(workspace)
        assert is_done(workspace)
        change()
        assert not is_done(workspace)


def test_jobs_and_merged_ledgers_leave_a_report_up_to_date(stock, workspace):
    for n in range(32):
        stock.fetch([f"{n}"])
    write_report(workspace)

    job = JobEvent("j", "a", "pipeline", "{}", "{}", NIGHT[0], False, at(0), "done", None)
    workspace.store.append("jobs", {"jobs": [job]})
    stage = StageEvent("j", "a", "report", "mine", at(0), "done", 1, None)
    workspace.store.append("stages", {"stages": [stage]})
    workspace.store.append("file_plans", {"file_plans": [JobFileConfig("j", "{}")]})
    stock.fetch([])
    assert len(workspace.store.parts("fetches")) == 1
    assert is_done(workspace)


def test_an_upgrade_that_changes_a_query_outdates_the_report(stock, workspace, monkeypatch):
    write_report(workspace)
    monkeypatch.setitem(sql.folder("reports"), "growth", "SELECT 1")
    assert not is_done(workspace)


def test_a_commit_during_drawing_outdates_the_report(stock, workspace, monkeypatch):
    def render_then_commit(*arguments, render=page.render):
        html = render(*arguments)
        stock.fetch(["a"])
        return html

    monkeypatch.setattr(page, "render", render_then_commit)
    write_report(workspace)
    assert not is_done(workspace)


def test_the_up_to_date_check_does_not_load_matplotlib(stock, workspace):
    write_report(workspace)
    code = """if True:
        import sys
        from earmark.report import query_truth_study, weak_label_study
        from earmark.report.page import WorkspaceDir, is_done
        print(is_done(WorkspaceDir.at(sys.argv[1])), "matplotlib" in sys.modules)"""
    output = subprocess.check_output([sys.executable, "-c", code, workspace.root], text=True)
    assert output.split() == ["True", "False"]


def test_threads_can_write_at_once_and_leave_matplotlibs_settings_alone(stock, workspace):
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write_report, [workspace] * 2))
    assert ">dog</text>" in workspace.report.read_text()
    assert matplotlib.rcParams["svg.fonttype"] == "path"
