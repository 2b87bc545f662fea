"""How many cores this process may use."""

import os
import sys


def thread_limit() -> int | None:
    """The user's `OMP_NUM_THREADS`, which limits onnxruntime and DuckDB as it does torch."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return (int(limit) or None) if limit.isdecimal() else None


def count_cores() -> int:
    if limit := thread_limit():
        return limit
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
