"""What a command with nothing to do has to load."""

import subprocess
import sys

LOADS_EVERY_FLOW = """
import sys
from types import SimpleNamespace
from earmark.flows import launch, registry

for name in registry._FLOWS:
    registry.flow_of(SimpleNamespace(flow=name))
slow = "distributed librosa matplotlib prefect sklearn torch transformers".split()
print(*(name for name in slow if name in sys.modules), end="")
"""


def test_no_flow_loads_a_slow_library_before_it_has_work():
    ran = subprocess.run([sys.executable, "-c", LOADS_EVERY_FLOW], capture_output=True, text=True)
    assert (ran.stdout, ran.stderr) == ("", "")
