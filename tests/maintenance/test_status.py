import csv
import json
import shlex
import shutil
import subprocess
import sys

import pytest
from kit import write_tone
from stock import Stock, clip

from earmark.errors import BlockedError, EarmarkError, InputError
from earmark.orchestration.jobs import Job


@pytest.fixture
def lines(earmark):
    def read(kind):
        found = json.loads(earmark("status", "--format", "json").out)
        return {line["name"]: line for line in found if line["kind"] == kind}

    return read


def test_no_workspace_is_an_empty_array_and_makes_none(earmark, workspace):
    assert json.loads(earmark("status", "--format", "json").out) == []
    assert "earmark init" in earmark("status").err
    assert not workspace.root.exists()


def test_an_empty_workspace_says_how_to_fill_it(earmark):
    earmark("init")
    assert "earmark pipeline" in earmark("status").err


def test_an_errors_lines_stay_apart(earmark, stopped):
    stopped("crawl", "fetch", error=EarmarkError("HTTP 429\nTry later."), dataset="web")
    assert "    error    HTTP 429\n             Try later.\n" in earmark("status").out


def test_a_blocked_nights_error_and_remedy_are_each_said_once(earmark, workspace, stopped):
    stock = Stock(workspace)
    stock.dataset("web", [clip("a", "dog")], "crawl")
    stock.dataset("wide", [clip("a", "dog")], "expand", parent="web")
    stock.fetch(["a"], "blocked", "HTTP Error 429")
    stopped("pipeline", "crawl", error=BlockedError("youtube is blocking us: HTTP Error 429"))
    said = earmark("status").out
    assert (said.count("HTTP Error 429"), said.count("earmark retry")) == (1, 1)


@pytest.mark.parametrize(
    ("tried", "state", "command"), [([], "pending", "fetch"), (["a"], "incomplete", "retry")]
)
def test_missing_downloads_are_asked_for_only_where_they_come_from(
    workspace, lines, tried, state, command
):
    stock = Stock(workspace)
    stock.dataset("web", [clip("a", "dog")], "crawl")
    stock.dataset("wide", [clip("a", "dog")], "expand", parent="web")
    stock.fetch(tried, "transient", "HTTP Error 503")
    assert {name: (row["state"], row["next"]) for name, row in lines("dataset").items()} == {
        "web": (state, f"earmark {command} web"),
        "wide": (state, None),
    }


def test_a_stage_that_stopped_for_two_datasets_is_named_once(workspace, lines):
    job = Job.new(workspace, "pipeline")
    with job.running(), job.stage("crawl", "web"), job.stage("crawl", "web-background"):
        [row] = lines("job").values()
    assert row["stages"] == "crawl"


@pytest.mark.slow
def test_it_counts_clips_and_fetch_outcomes(earmark, crawl):
    crawl()
    table = csv.DictReader(earmark("status", "--format", "csv").out.splitlines())
    [web] = (row for row in table if row["kind"] == "dataset")
    assert (web["clips"], web["ready"], web["ok"], web["gone"]) == ("4", "4", "4", "0")
    assert web["stages"] == "crawl, fetch"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["it's $(mine)", "-x"])
def test_the_suggested_command_brings_a_child_up_to_date(earmark, lines, tones, tmp_path, name):
    folder = shutil.copytree(tones, tmp_path / "more")
    earmark("import", "folder", folder, "--name", name)
    earmark("corrupt", "--rate", 20, "--seed", 3, "--name", "noisy one", "--", name)
    write_tone(folder / "chirp" / "new.wav", seed=99)
    earmark("import", "folder", folder, "--name", name)

    child = lines("dataset")["noisy one"]
    assert (child["state"], child["note"]) == ("behind", f"from {name}@1, which is now at @2")
    earmark(*shlex.split(child["next"])[1:])
    assert lines("dataset")["noisy one"]["note"] == f"from {name}@2"


def test_a_run_is_behind_once_its_training_clips_change(earmark, trained, lines, tones):
    assert lines("run")["tagger"]["state"] == "ready"
    earmark("import", "folder", tones, "--name", "tones", "--split", "train", "--replace")
    run = lines("run")["tagger"]
    assert run["state"] == "behind"
    expected = "earmark train tones --val tones --model walnet --recipe default --epochs 1"
    assert run["next"].startswith(expected)


@pytest.mark.slow
def test_it_tells_a_running_job_from_a_failed_one(earmark, trained, workspace, lines, stopped):
    stopped("features", "resample", error=EarmarkError("No luck."), dataset="tones@1", spec="x")
    failed = lines("dataset")["tones"]
    assert (failed["state"], failed["error"]) == ("failed", "No luck.")
    last_line = earmark("status", "-w", workspace.root).out.splitlines()[-1]
    assert last_line == f"Next: earmark -w {workspace.root} retry"

    job = Job.new(workspace, "crawl", dataset="web")
    with job.running(), job.stage("fetch", "web"):
        running = lines("job")["crawl web"]
    assert (running["state"], running["stages"], running["next"]) == ("running", "fetch", None)


def test_a_refused_pipeline_shows_until_the_next_one(workspace, lines, stopped):
    stopped("pipeline", "crawl", error=InputError("web@1 has no validation clips."))
    [job] = lines("job").values()
    assert (job["state"], job["error"]) == ("refused", "web@1 has no validation clips.")
    with Job.new(workspace, "pipeline").running():
        pass
    assert lines("job") == {}


def test_it_names_missing_files_and_broken_settings(trained, workspace, lines):
    next(workspace.runs.glob("*/weights.safetensors")).unlink()
    next(workspace.root.glob("tables/scores/*")).unlink()
    workspace.settings_file.write_text("[train\n")
    assert set(lines("problem")) == {"earmark.toml", "table files", "weights"}
    assert lines("dataset")["tones"]["ready"] == 15


@pytest.mark.slow
def test_it_loads_neither_prefect_nor_torch(trained, workspace):
    script = "from earmark.cli import main; main()"
    command = [sys.executable, "-X", "importtime", "-c", script, "status", "-w", workspace.root]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "duckdb" in loaded
    assert not loaded & {"prefect", "torch", "yt_dlp"}
