"""The benchmarks that can run small."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"
ABSENT = ["duckdb", "librosa", "prefect", "pyarrow", "pydantic", "safetensors", "scipy", "rich"]


@pytest.mark.slow
def test_the_gpu_benchmark_needs_only_torch_and_numpy():
    code = (
        f"import sys; sys.modules.update(dict.fromkeys({ABSENT})); import gpu; "
        "sys.argv += '--device cpu --clips 4 --frames 128 --batch-size 4 --epochs 2'.split(); "
        "gpu.main()"
    )
    row = json.loads(subprocess.check_output([sys.executable, "-c", code], cwd=BENCHMARKS))
    assert row["clips_per_s"] == 4 / row["epoch_s"]
    assert 0 < row["loss"] < 1
