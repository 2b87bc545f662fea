"""ESC-50 and ESC-10. The current edition has a CSV and `audio/`, the first a folder per class.

Karol J. Piczak, "ESC: Dataset for Environmental Sound Classification", ACM Multimedia 2015. ESC-50
is CC BY-NC 3.0, and ESC-10 CC BY 3.0.
"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from earmark.datasets.csv_cells import BadRow, Cells, required_cell
from earmark.datasets.csv_io import Columns, read_table
from earmark.datasets.files import (
    ESC_NAME,
    AudioByStem,
    audio_files,
    dataset_root,
    find_metadata_file,
    folder_label,
    group_from_name,
    require_single,
)
from earmark.datasets.manifest import ClipManifest, ImportOptions, local_clip
from earmark.errors import InputError
from earmark.progress import inflect, pluralise

METADATA_FILE = "esc50.csv"
_NAMING = "is not named as ESC's clips are: fold, recording and take, such as 1-100032-A"
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_FOLDS, _PER_CLASS_AND_FOLD, _ESC10_CLASSES = range(1, 6), 8, 10

LabelledFiles = Sequence[tuple[Path, str]]


def read(path: Path, options: ImportOptions, only_esc10: bool = False) -> ClipManifest:
    listed = find_metadata_file(path, METADATA_FILE)
    labelled = _from_metadata(listed, only_esc10) if listed else _from_class_folders(path)
    if only_esc10 and (classes := len({label for _, label in labelled})) > _ESC10_CLASSES:
        raise InputError(f"{path} has {classes} classes, so it is not ESC-10. Use `import esc`.")
    return ClipManifest(
        [local_clip(file.stem, file, (label,), group_from_name(file)) for file, label in labelled],
        {file.stem: _fold(file) for file, _ in labelled},
        notes=[] if listed else _missing_clip_notes(labelled),
    )


def _from_metadata(listed: Path, only_esc10: bool) -> LabelledFiles:
    audio = AudioByStem(dataset_root(listed))

    def parse(cells: Cells) -> tuple[Path, str] | None:
        name, label = PureWindowsPath(cells["filename"]), required_cell(cells, "category")
        if not ESC_NAME.fullmatch(name.stem):
            raise BadRow(f'"{name.name}" {_NAMING}')
        if only_esc10 and cells["esc10"].lower() not in _BOOLEANS:
            raise BadRow(f'esc10 is "{cells["esc10"]}". It should be True or False')
        is_kept = not only_esc10 or _BOOLEANS[cells["esc10"].lower()]
        return (audio.file(Path("audio", name.name)), label) if is_kept else None

    columns = Columns(["filename", "category", *["esc10"] * only_esc10])
    if not (kept := [row for row in read_table(listed, columns, parse) if row]):
        raise InputError(f"No row of {listed} has True under esc10.")
    return kept


def _from_class_folders(path: Path) -> LabelledFiles:
    files = audio_files(path)
    folders = {file.parent for file in files if ESC_NAME.fullmatch(file.stem)}
    files = [file for file in files if file.parent in folders]
    if stray := next((file for file in files if not ESC_NAME.fullmatch(file.stem)), None):
        raise InputError(f"{stray} {_NAMING}. For other files, use `import folder`.")
    # Current names end in a class number. Several in one folder mean an `audio/` without its CSV.
    classes = {(file.parent, *file.stem.split("-")[3:]) for file in files}
    if not folders or path in folders or len(classes) > len(folders):
        raise InputError(
            f"{path} has neither meta/{METADATA_FILE} nor a folder of ESC's clips per class. "
            "For other files, use `import folder`."
        )
    root = require_single(path, {folder.parent for folder in folders})
    audio = AudioByStem(root)
    names = sorted({file.relative_to(root).with_suffix(".ogg") for file in files})
    return [(audio.file(name), folder_label(name.parent.name)) for name in names]


def _missing_clip_notes(labelled: LabelledFiles) -> list[str]:
    """Notes on missing clips. There is no CSV to check, but ESC has 8 per class and fold."""
    present = Counter((label, _fold(file)) for file, label in labelled)
    labels = sorted({label for label, _ in present})
    missing = Counter({(x, fold): _PER_CLASS_AND_FOLD for x in labels for fold in _FOLDS}) - present
    notes = []
    if len(labels) < _ESC10_CLASSES:
        found = f"There {inflect(len(labels), '[is|are]')} {pluralise(len(labels), 'class[es]')}"
        notes.append(f"{found}, and ESC-10 has {_ESC10_CLASSES}.")
    if missing:
        folds, (label, fold) = sorted({fold for _, fold in missing}), min(missing)
        notes.append(
            f"{pluralise(missing.total(), 'clip[s] [is|are]')} missing from "
            f"{inflect(len(folds), 'fold[s]')} "
            f'{", ".join(map(str, folds))}, such as {missing[label, fold]} of "{label}" in fold '
            f"{fold}. {inflect(missing.total(), 'Import again when [it is|they are] there.')}"
        )
    return notes


def _fold(file: Path) -> int:
    return int(file.stem[0])
