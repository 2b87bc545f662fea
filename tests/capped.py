"""Python in a process that the system stops at a cap on its memory or its processor time."""

import subprocess
import sys

# On data, since libraries reserve far more address space than they use.
_CAPS = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (800_000_000,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (20,) * 2)
"""
EARMARK = "from earmark.cli import main; main()"


def command(script, *arguments):
    threads = "import os; os.environ.update(OMP_NUM_THREADS='1', OPENBLAS_NUM_THREADS='1')"
    return [sys.executable, "-c", threads + _CAPS + script, *map(str, arguments)]


def run(script, *arguments, status=0):
    ran = subprocess.run(command(script, *arguments), capture_output=True, text=True, timeout=300)
    assert ran.returncode == status, ran
    return ran
