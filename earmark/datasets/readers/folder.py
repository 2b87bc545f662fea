"""A folder per label, or such folders under `train/`, `val/` and `test/`."""

from dataclasses import replace
from pathlib import Path

from earmark.datasets.files import label_folders, recording_of
from earmark.datasets.readers.listing import SPLIT_NAMES, Listing, Options, local_clip


def read(root: Path, options: Options) -> Listing:
    folders = label_folders(root)
    is_split = all(name.lower() in SPLIT_NAMES for name in folders)
    parents = {root / name: SPLIT_NAMES[name.lower()] for name in folders} if is_split else {}
    return Listing(
        [
            replace(
                local_clip(path.relative_to(root).as_posix(), path, (label,), recording_of(path)),
                split=parents.get(parent),
            )
            for parent in parents or [root]
            for label, paths in (label_folders(parent) if is_split else folders).items()
            for path in paths
        ]
    )
