import os
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from earmark.flows.tether import tethered

# A child with a child of its own, which ignores a polite request to stop.
FAMILY = ["sh", "-c", "(trap '' TERM; echo born; exec sleep 600) & wait"]


def family_of(pid, log):
    deadline = time.monotonic() + 120
    while not (log.exists() and "born" in log.read_text()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return psutil.Process(pid).children(recursive=True)


def survivors(processes):
    def is_alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + 60
    while any(map(is_alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return list(filter(is_alive, processes))


def test_leaving_the_block_ends_the_child_and_its_children(tmp_path):
    with tethered(FAMILY, os.environ, tmp_path / "log") as process:
        family = family_of(process.pid, tmp_path / "log")
    assert len(family) == 2
    assert survivors(family) == []


def test_kill_9_leaves_no_tethered_child(tmp_path):
    script = (
        "import os, pathlib, sys, time\n"
        "from earmark.flows.tether import tethered\n"
        "with tethered(sys.argv[2:], os.environ, pathlib.Path(sys.argv[1])): time.sleep(600)"
    )
    with subprocess.Popen([sys.executable, "-c", script, tmp_path / "log", *FAMILY]) as parent:
        family = family_of(parent.pid, tmp_path / "log")
        parent.kill()
    assert len(family) == 3
    assert survivors(family) == []


def test_a_child_that_dies_leaves_no_child_of_its_own(tmp_path):
    with tethered(FAMILY, os.environ, tmp_path / "log") as process:
        family = family_of(process.pid, tmp_path / "log")
        psutil.Process(process.pid).children()[0].kill()
        assert process.wait(60) != 0
    assert survivors(family) == []


@pytest.mark.parametrize("status", [0, 3])
def test_the_childs_status_and_output_come_back(tmp_path, status):
    command = ["sh", "-c", f"echo out; echo err >&2; exit {status}"]
    with tethered(command, os.environ, tmp_path / "log") as process:
        assert process.wait(60) == status
    assert (tmp_path / "log").read_text() == "out\nerr\n"


def test_after_ctrl_c_the_child_has_time_to_wind_down(tmp_path):
    command = ["sh", "-c", "trap 'sleep 1; echo tidied; exit' TERM; echo born; sleep 600 & wait"]
    with suppress(KeyboardInterrupt), tethered(command, os.environ, tmp_path / "log") as process:
        family_of(process.pid, tmp_path / "log")
        raise KeyboardInterrupt
    assert "tidied" in (tmp_path / "log").read_text()
