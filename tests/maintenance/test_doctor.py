import sys
from datetime import timedelta

import pytest

from earmark.errors import BlockedError
from earmark.orchestration.jobs import Job
from earmark.workspace import clock, versions
from earmark.workspace.settings_file import write_settings


@pytest.mark.slow
def test_a_healthy_workspace_has_no_problem(earmark, trained):
    assert "is consistent" in earmark("doctor").out


def test_doctor_makes_no_workspace(earmark, workspace):
    earmark("doctor")
    assert not workspace.root.exists()


@pytest.mark.parametrize(
    ("settings", "fix"),
    [
        ({"train": {"epochs": 0}}, "train.epochs should be greater than 0"),
        ({"machine": {"min_free_gb": 1e9}}, "Run `earmark gc`"),
        ({"machine": {"disk_budget_gb": 1e-9}}, "machine.disk_budget_gb"),
        ({"fetch": {"cookies": "nowhere.txt"}}, "nowhere.txt"),
    ],
)
def test_a_setting_that_would_stop_work_is_named(earmark, workspace, settings, fix):
    write_settings(workspace, settings)
    assert fix in earmark("doctor", status=1).out


def test_a_blocked_night_is_a_warning_until_a_night_is_done(earmark, workspace, stopped):
    night = stopped("pipeline", "crawl", error=BlockedError("youtube is blocking us")).night
    output = earmark("doctor").out
    assert f"warning jobs        pipeline tagger, of {night}, was blocked. Run `earmark r" in output
    assert "youtube is blocking us" in output
    with Job.new(workspace, "pipeline").running():
        pass
    assert "warning jobs" not in earmark("doctor").out


def test_missing_programs_are_named_with_how_to_install_them(earmark, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("sysconfig.get_path", lambda *_: str(tmp_path))
    output = earmark("doctor", status=1).out
    assert "apt-get install ffmpeg" in output
    assert "problem JavaScript" in output


def test_a_cluster_without_prefect_dask_is_a_problem(earmark, workspace, monkeypatch):
    monkeypatch.setitem(sys.modules, "prefect_dask", None)
    assert "Dask" not in earmark("doctor").out
    write_settings(workspace, {"machine": {"dask": "tcp://127.0.0.1:9"}})
    assert "machine.dask needs prefect-dask" in earmark("doctor", status=1).out


def test_an_old_yt_dlp_and_expired_cookies_are_warnings(earmark, workspace, monkeypatch):
    write_settings(workspace, {"fetch": {"cookies": "jar"}})
    (workspace.root / "jar").write_text("example.org\tFALSE\t/\tTRUE\t1000\tid\tsecret-value\n")
    later = clock.now() + timedelta(days=91)
    monkeypatch.setattr(clock, "now", lambda: later)
    output = earmark("doctor").out
    assert "warning yt-dlp" in output
    assert "warning cookies" in output
    assert "secret-value" not in output


def test_a_run_whose_dataset_is_lost_is_found_and_can_be_removed(earmark, trained, workspace):
    workspace.store.drop(["dataset/tones@1"])
    assert "`earmark remove tagger@1`" in earmark("doctor", status=1).out
    earmark("remove", "tagger@1", "--yes")
    earmark("doctor")


def test_a_damaged_table_is_named(earmark, trained, workspace):
    damaged = next(workspace.root.glob("tables/clips/*"))
    damaged.write_bytes(b"not parquet at all")
    assert damaged.name in earmark("doctor", status=1).out


@pytest.mark.slow
@pytest.mark.parametrize("table", ["clips", "datasets"])
def test_a_lost_versions_number_is_not_given_to_new_data(
    earmark, trained, workspace, tones, rows, table
):
    next(workspace.root.glob(f"tables/{table}/*")).unlink()
    assert "tones@2" in earmark("import", "folder", tones, "--name", "tones", "--seed", 1).out
    assert rows("FROM metrics JOIN datasets USING (dataset, version)") == []
    assert "`earmark remove tones@1 --dataset`" in earmark("doctor", status=1).out
    assert "the run tagger@1" in earmark("remove", "tones@1", "--dataset", "--yes").out
    assert "is consistent" in earmark("doctor").out


def test_a_lost_runs_number_is_not_used_again_even_once_it_is_removed(earmark, trained, workspace):
    next(workspace.root.glob("tables/epochs/*")).unlink()
    assert versions.next_version(workspace, "run", "tagger").number == 2
    earmark("remove", "tones", "--yes")
    assert versions.next_version(workspace, "run", "tagger").number == 2


def test_results_that_are_older_than_their_dataset_are_a_problem(
    earmark, trained, workspace, tones
):
    workspace.store.drop(["dataset/tones@1"])  # So that its number is used again.
    earmark("import", "folder", tones, "--name", "tones", "--seed", 1)
    assert "now holds: tagger@1" in earmark("doctor", status=1).out
