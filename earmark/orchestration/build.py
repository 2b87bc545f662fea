"""Which earmark this process runs. A cluster's workers are asked for it, so it imports little."""

import hashlib
import sys
from glob import glob
from importlib.metadata import version
from pathlib import Path

import earmark


def _digest() -> str:
    """Of every module and query: two checkouts can share a version's number, and still differ."""
    package, digest = Path(earmark.__file__).parent, hashlib.sha256()
    # Unlike `Path.glob`, this follows the links to flows, tasks, nn and sql.
    for file in sorted(glob("**", root_dir=package, recursive=True)):  # noqa: PTH207
        if file.endswith((".py", ".sql")):
            digest.update(file.encode() + b"\0" + (package / file).read_bytes())
    return digest.hexdigest()[:8]


_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
# Computed at import, so that it reflects the code that is loaded, even after an upgrade.
BUILD = f"earmark {version('earmark')} ({_digest()}) on Python {_PYTHON}"
