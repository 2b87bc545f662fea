"""What a job loads and does, with a Prefect server and without one."""

import os
import subprocess
import sys

import pytest
from kit import write_label_folders

from earmark.audio import features
from earmark.datasets import catalog, local_files
from earmark.errors import InputError, TransientError
from earmark.orchestration import task
from earmark.runs import evaluation

pytestmark = pytest.mark.slow

LOADS_EVERY_FLOW = """
import pkgutil, sys
from earmark import flows
from earmark.orchestration import flow, launch

for module in pkgutil.iter_modules(flows.__path__):
    if module.name != "nightly":
        flow.flow_named(module.name.replace("_", "-"))
slow = "distributed librosa matplotlib prefect scipy sklearn torch transformers yt_dlp".split()
print(*(name for name in slow if name in sys.modules), end="")
"""
FETCHES = """
import sys
from earmark.cli import app
app(["fetch", "tones"], standalone_mode=False)
print("prefect" in sys.modules)
"""


@pytest.fixture
def tones(earmark, tmp_path):
    earmark("import", "folder", write_label_folders(tmp_path / "tones"), "--name", "tones")


@pytest.fixture(params=["directly", "under Prefect"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(task, "RETRY_DELAYS_S", (0.0, 0.0))
    if request.param == "under Prefect":
        request.getfixturevalue("prefect")


def failing(monkeypatch, module, name, *errors):
    """Make a function raise these errors, one a call, before it works. Returns the calls."""
    function, calls = getattr(module, name), []

    def flaky(*arguments):
        calls.append(arguments)
        if len(calls) <= len(errors):
            raise errors[len(calls) - 1]
        return function(*arguments)

    monkeypatch.setattr(module, name, flaky)
    return calls


def test_no_flow_loads_a_slow_library_before_it_has_work():
    ran = subprocess.run([sys.executable, "-c", LOADS_EVERY_FLOW], capture_output=True, text=True)
    assert (ran.stdout, ran.stderr) == ("", "")


def test_with_no_server_a_job_is_recorded_and_never_loads_prefect(tones, workspace, rows):
    env = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT")}
    ran = subprocess.run([sys.executable, "-c", FETCHES], capture_output=True, text=True, env=env)
    assert ran.stdout.endswith("False\n"), ran
    assert rows("SELECT flow, jobs.status, stage FROM jobs JOIN stages USING (job)") == [
        ("fetch", "done", "check")
    ]
    assert not workspace.prefect_home.exists()


def test_a_shard_is_tried_three_times_and_retry_finishes_its_job(
    either_way, tones, earmark, workspace, rows, monkeypatch
):
    workspace.settings_file.write_text("[machine]\nworkers = 1")
    local_files.check_now(workspace, catalog.find(workspace, "tones"))
    calls = failing(monkeypatch, features, "compute", *[TransientError("Busy.")] * 5)
    assert "Busy." in earmark("features", "tones", status=1).err
    assert len(calls) == 3
    assert rows("SELECT stage FROM stages WHERE status = 'failed'") == [("features",)]
    assert "features tones: done" in earmark("retry", "--stage", "logmel").out
    assert rows("SELECT status FROM jobs") == [("done",)]


def test_a_stage_is_tried_again_unless_that_cannot_help(either_way, tones, earmark, monkeypatch):
    earmark("train", "tones", "--name", "m", "--epochs", 1)
    calls = failing(monkeypatch, evaluation, "evaluate", InputError("No."), OSError(), OSError())
    earmark("evaluate", "m", "tones", status=2)
    assert len(calls) == 1
    earmark("evaluate", "m", "tones")
    assert len(calls) == 4
