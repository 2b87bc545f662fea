"""ESC-50 and ESC-10.

Karol J. Piczak, "ESC: Dataset for Environmental Sound Classification", ACM Multimedia 2015.
ESC-50 is CC BY-NC 3.0, and ESC-10 CC BY 3.0.
"""

from pathlib import Path

from earmark.datasets.files import (
    ESC_NAME,
    audio_files,
    label_folders,
    recording_of,
    require_folder,
)
from earmark.datasets.lists import BadRow, Cells, Columns, read_table
from earmark.datasets.readers.listing import Listing, Options, local_clip
from earmark.errors import InputError

_NAMING = "is not named as ESC's clips are: fold, recording and take, such as 1-100032-A"


def read(root: Path, options: Options) -> Listing:
    """Today's edition has `meta/esc50.csv` and `audio/`. The first had a folder per class."""
    require_folder(root)
    meta = next(iter(sorted([*root.glob("meta/esc50.csv"), *root.glob("*/meta/esc50.csv")])), None)
    if meta:
        found = {path.stem: path for path in audio_files(meta.parents[1])}
        listed = read_table(meta, Columns(["filename", "category"]), _parse)
        labelled = [
            (found.get(p.stem, meta.parents[1] / "audio" / p), label) for p, label in listed
        ]
    else:
        labelled = [(path, label) for label, paths in label_folders(root).items() for path in paths]

    clips, folds = [], {}
    for path, label in labelled:
        if not (name := ESC_NAME.fullmatch(path.stem)):
            raise InputError(f"{path} {_NAMING}. For other files, use `import folder`.")
        clips.append(local_clip(path.stem, path, (label,), recording_of(path)))
        folds[path.stem] = int(name["fold"])
    return Listing(clips, folds)


def _parse(cells: Cells) -> tuple[Path, str]:
    path = Path(Path(cells["filename"]).name)
    if not ESC_NAME.fullmatch(path.stem):
        raise BadRow(f'"{path}" {_NAMING}')
    if not cells["category"]:
        raise BadRow("category is empty")
    return path, cells["category"]
