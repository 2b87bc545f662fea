"""Which earmark this process runs. A cluster's workers are asked for it, so it imports little."""

import hashlib
import sys
from importlib.metadata import version
from pathlib import Path

import earmark


def _digest() -> str:
    """Two checkouts can share a version's number, and still compute other numbers."""
    package, digest = Path(earmark.__file__).parent, hashlib.sha256()
    for file in sorted(package.glob("*/*.py")):
        digest.update(file.read_bytes())
    return digest.hexdigest()[:8]


_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
# Taken once, so that a worker that has outlived an upgrade still owns up to its old code.
BUILD = f"earmark {version('earmark')} ({_digest()}) on Python {_PYTHON}"
