"""ESC-10: the 400 clips that ESC-50's list marks, or a first edition with its ten classes."""

from pathlib import Path

from earmark.datasets.readers import esc
from earmark.datasets.readers.listing import Listing, Options


def read(path: Path, options: Options) -> Listing:
    return esc.read(path, options, only_esc10=True)
