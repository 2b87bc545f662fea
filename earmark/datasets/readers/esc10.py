"""ESC-10: the 400 clips that ESC-50's CSV flags, or a first edition with its ten classes."""

from pathlib import Path

from earmark.datasets.manifest import ClipManifest, ImportOptions
from earmark.datasets.readers import esc


def read(path: Path, options: ImportOptions) -> ClipManifest:
    return esc.read(path, options, only_esc10=True)
