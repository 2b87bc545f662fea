"""ESC-50 and ESC-10. Today's edition has a list and `audio/`. The first had a folder per class.

Karol J. Piczak, "ESC: Dataset for Environmental Sound Classification", ACM Multimedia 2015.
ESC-50 is CC BY-NC 3.0, and ESC-10 CC BY 3.0.
"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from earmark.datasets.downloads import AudioByStem, find_list, only_one, root_of
from earmark.datasets.files import ESC_NAME, audio_files, label_of, recording_of
from earmark.datasets.lists import BadRow, Cells, Columns, filled, read_table
from earmark.datasets.readers.listing import Listing, Options, local_clip
from earmark.errors import InputError
from earmark.progress import counted, inflected

LIST = "esc50.csv"
_NAMING = "is not named as ESC's clips are: fold, recording and take, such as 1-100032-A"
_YES_OR_NO = {"true": True, "1": True, "false": False, "0": False}
_FOLDS, _PER_CLASS_AND_FOLD, _ESC10_CLASSES = range(1, 6), 8, 10

Labelled = Sequence[tuple[Path, str]]


def read(path: Path, options: Options, only_esc10: bool = False) -> Listing:
    listed = find_list(path, LIST)
    labelled = _listed(listed, only_esc10) if listed else _in_class_folders(path)
    if only_esc10 and (classes := len({label for _, label in labelled})) > _ESC10_CLASSES:
        raise InputError(f"{path} has {classes} classes, so it is not ESC-10. Use `import esc`.")
    return Listing(
        [local_clip(file.stem, file, (label,), recording_of(file)) for file, label in labelled],
        {file.stem: _fold(file) for file, _ in labelled},
        notes=[] if listed else _gaps(labelled),
    )


def _listed(listed: Path, only_esc10: bool) -> Labelled:
    audio = AudioByStem(root_of(listed))

    def parse(cells: Cells) -> tuple[Path, str] | None:
        name, label = PureWindowsPath(cells["filename"]), filled(cells, "category")
        if not ESC_NAME.fullmatch(name.stem):
            raise BadRow(f'"{name.name}" {_NAMING}')
        if only_esc10 and cells["esc10"].lower() not in _YES_OR_NO:
            raise BadRow(f'esc10 is "{cells["esc10"]}". It should be True or False')
        is_kept = not only_esc10 or _YES_OR_NO[cells["esc10"].lower()]
        return (audio.file(Path("audio", name.name)), label) if is_kept else None

    columns = Columns(["filename", "category", *["esc10"] * only_esc10])
    if not (kept := [row for row in read_table(listed, columns, parse) if row]):
        raise InputError(f"No row of {listed} has True under esc10.")
    return kept


def _in_class_folders(path: Path) -> Labelled:
    files = audio_files(path)
    folders = {file.parent for file in files if ESC_NAME.fullmatch(file.stem)}
    files = [file for file in files if file.parent in folders]
    if stray := next((file for file in files if not ESC_NAME.fullmatch(file.stem)), None):
        raise InputError(f"{stray} {_NAMING}. For other files, use `import folder`.")
    # Today's names end in a class's number, which shows an `audio/` that has lost its list.
    classes = {(file.parent, *file.stem.split("-")[3:]) for file in files}
    if not folders or path in folders or len(classes) > len(folders):
        raise InputError(
            f"{path} has neither meta/{LIST} nor a folder of ESC's clips per class. "
            "For other files, use `import folder`."
        )
    root = only_one(path, {folder.parent for folder in folders})
    audio = AudioByStem(root)
    names = sorted({file.relative_to(root).with_suffix(".ogg") for file in files})
    return [(audio.file(name), label_of(name.parent.name)) for name in names]


def _gaps(labelled: Labelled) -> list[str]:
    """With no list to go by, the design says what is missing: ESC is balanced."""
    have = Counter((label, _fold(file)) for file, label in labelled)
    labels = sorted({label for label, _ in have})
    lack = Counter({(x, fold): _PER_CLASS_AND_FOLD for x in labels for fold in _FOLDS}) - have
    notes = []
    if len(labels) < _ESC10_CLASSES:
        found = f"There {inflected(len(labels), '[is|are]')} {counted(len(labels), 'class[es]')}"
        notes.append(f"{found}, and ESC-10 has {_ESC10_CLASSES}.")
    if lack:
        folds, (label, fold) = sorted({fold for _, fold in lack}), min(lack)
        notes.append(
            f"{counted(lack.total(), 'clip[s] [is|are]')} missing from "
            f"{inflected(len(folds), 'fold[s]')} "
            f'{", ".join(map(str, folds))}, such as {lack[label, fold]} of "{label}" in fold '
            f"{fold}. {inflected(lack.total(), 'Import again when [it is|they are] there.')}"
        )
    return notes


def _fold(file: Path) -> int:
    return int(file.stem[0])
