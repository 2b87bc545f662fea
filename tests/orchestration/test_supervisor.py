import os
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from earmark.orchestration.supervisor import supervised

# A child with a child of its own, which ignores SIGTERM.
PROCESS_TREE = ["sh", "-c", "(trap '' TERM; echo started; exec sleep 600) & wait"]


def wait_for_descendants(pid, log):
    deadline = time.monotonic() + 120
    while not (log.exists() and "started" in log.read_text()):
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
    with supervised(PROCESS_TREE, os.environ, tmp_path / "log") as process:
        descendants = wait_for_descendants(process.pid, tmp_path / "log")
    assert len(descendants) == 2
    assert survivors(descendants) == []


def test_kill_9_leaves_no_supervised_child(tmp_path):
    script = (
        "import os, pathlib, sys, time\n"
        "from earmark.orchestration.supervisor import supervised\n"
        "with supervised(sys.argv[2:], os.environ, pathlib.Path(sys.argv[1])): time.sleep(600)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script, tmp_path / "log", *PROCESS_TREE]
    ) as parent:
        descendants = wait_for_descendants(parent.pid, tmp_path / "log")
        parent.kill()
    assert len(descendants) == 3
    assert survivors(descendants) == []


def test_a_child_that_dies_leaves_no_child_of_its_own(tmp_path):
    with supervised(PROCESS_TREE, os.environ, tmp_path / "log") as process:
        descendants = wait_for_descendants(process.pid, tmp_path / "log")
        psutil.Process(process.pid).children()[0].kill()
        assert process.wait(60) != 0
    assert survivors(descendants) == []


@pytest.mark.parametrize("status", [0, 3])
def test_the_childs_status_and_output_come_back(tmp_path, status):
    command = ["sh", "-c", f"echo out; echo err >&2; exit {status}"]
    with supervised(command, os.environ, tmp_path / "log") as process:
        assert process.wait(60) == status
    assert (tmp_path / "log").read_text() == "out\nerr\n"


@pytest.mark.slow
def test_after_ctrl_c_the_child_has_time_to_clean_up(tmp_path):
    command = ["sh", "-c", "trap 'sleep 1; echo tidied; exit' TERM; echo started; sleep 600 & wait"]
    with suppress(KeyboardInterrupt), supervised(command, os.environ, tmp_path / "log") as process:
        wait_for_descendants(process.pid, tmp_path / "log")
        raise KeyboardInterrupt
    assert "tidied" in (tmp_path / "log").read_text()
