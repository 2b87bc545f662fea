"""`scripts/need`, with stand-ins for Pythons that this machine does not have."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

NEED = Path(__file__).parents[1] / "scripts" / "need"


@pytest.fixture
def need(tmp_path):
    def run(what, pythons, system="Linux", machine="x86_64", macos=""):
        for name, minor in pythons.items():
            (tmp_path / name).write_text(
                f"#!{sys.executable} -S\nimport platform, sys\n"
                f"sys.version_info = (3, {minor}, 0)\n"
                f"platform.system, platform.machine = lambda: {system!r}, lambda: {machine!r}\n"
                f"platform.mac_ver = lambda: [{macos!r}]\n"
                "sys.modules['ensurepip'] = sys\nexec(sys.argv[2])\n"
            )
            (tmp_path / name).chmod(0o755)
        command = [shutil.which("bash"), NEED, what]
        return subprocess.run(command, env={"PATH": tmp_path}, capture_output=True, text=True)

    return run


def test_a_python_that_is_too_new_gives_way_to_one_that_has_the_pinned_torch(need):
    pythons = {"python3": 15, "python3.12": 12}
    assert need("python", pythons).stdout == "python3.12\n"
    assert need("venv", pythons, "Darwin", "arm64", "15.1").returncode == 0


@pytest.mark.parametrize(
    ("minor", "machine", "remedy"),
    [
        (15, (), "PYTHON=python3.14"),
        (10, (), "PYTHON=python3.14"),
        (12, ("Darwin", "x86_64", "14.2"), "docker run"),
        (12, ("Darwin", "arm64", "13.6"), "pip install --editable ."),
    ],
)
def test_a_machine_without_the_pinned_torch_is_told_at_once(need, minor, machine, remedy):
    ran = need("venv", {"python3": minor}, *machine)
    assert ran.returncode == 1
    assert remedy in ran.stderr
