"""Which files are slices of one recording, going by their names.

A slice's name is its recording's, with a number or a pair of times somewhere in it. But in
`dog_007` and `IMG_0042` the number only counts files, and the rest names no recording.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from earmark.datasets.files import label_of
from earmark.datasets.labels import label_key

_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_WORD = re.compile(r"[^\W\d_]+|\d+")
_SLICE_WORD = r"chunk|part|seg|segment|slice|split|piece|cut|frame|window"
_GENERIC_WORD = re.compile(
    rf"{_SLICE_WORD}|audio|sounds?|samples?|clips?|files?|track|take|rec|recording|new|voice|memo"
    r"|img|dsc|vid|video|mvi|zoom|xc|freesound|youtube|yt|start|end|from|to|m|s|ms"
)
_YEAR = r"(?:19|20)\d\d"
# Recording, class, occurrence and slice.
_URBANSOUND = re.compile(rf"(?!{_YEAR}-)(\d{{3,}})-\d-\d+-\d+")
_SEVERAL = 3


@dataclass(frozen=True)
class _Numbered:
    path: str
    name: str
    """What is left of its name without the number. Empty where that names no recording."""
    number: float
    says_slice: bool


def recordings(files: Mapping[str, Sequence[str]]) -> Iterator[list[str]]:
    """The slices of each recording, given the files of each label."""
    named: dict[tuple[str, str], set[str]] = defaultdict(set)
    for label, paths in files.items():
        left = set()
        for path in paths:
            if found := _URBANSOUND.fullmatch(PurePosixPath(path).stem):
                named["urbansound", found[1]].add(path)
            else:
                left.add(path)
        for count in (1, 2):
            numbered = filter(None, (_numbered(path, label, count) for path in sorted(left)))
            for name, slices in _series(list(numbered), len(paths)):
                named["series", name].update(slices)
                left.difference_update(slices)
    for each in named.values():
        # A name that repeats in two folders shows that each folder counts for itself.
        repeats = len({PurePosixPath(path).name for path in each}) < len(each)
        by_folder: dict[str, list[str]] = defaultdict(list)
        for path in sorted(each):
            by_folder[path.rpartition("/")[0] if repeats else ""].append(path)
        yield from by_folder.values()


def _numbered(path: str, label: str, count: int) -> _Numbered | None:
    """The file, with its last so many numbers taken for its place in a recording."""
    file = PurePosixPath(path)
    stem = file.stem.casefold()
    if len(numbers := list(_NUMBER.finditer(stem))[-count:]) < count:
        return None
    before, after = stem[: numbers[0].start()], stem[numbers[-1].end() :]
    own_words = set(_WORD.findall(label.casefold()))

    def names_something(text: str) -> bool:
        words = [
            w for w in _WORD.findall(text) if not (w in own_words or _GENERIC_WORD.fullmatch(w))
        ]
        return bool(words) and label_key("".join(words)) != label_key(label)

    name, words = f"{before}#{after}", _WORD.findall(before)
    is_glued = before[-1:].isalpha() and not _GENERIC_WORD.fullmatch(words[-1])
    if count == 1 and is_glued and len(numbers[0][0]) < 3:  # `v2` is a name, unlike `yard002`.
        return None
    says_slice = bool(words and re.fullmatch(_SLICE_WORD, words[-1])) and words[-1] not in own_words
    if not names_something(name):
        folder, says_slice = label_of(file.parent.name).casefold(), False
        name = f"{folder}/" if names_something(folder) else ""
    return _Numbered(path, name, float(numbers[0][0]), says_slice)


def _series(files: Sequence[_Numbered], in_label: int) -> Iterator[tuple[str, list[str]]]:
    """The names that stand for recordings, with their files."""
    by_name: dict[str, list[_Numbered]] = defaultdict(list)
    for file in files:
        by_name[file.name].append(file)
    by_name.pop("", None)
    for name, members in by_name.items():
        first = min(each.number for each in members)
        has_own_number = re.search(r"\d", name) and not re.search(_YEAR, name)
        # Programs count slices from 0, and people count their files from 1.
        is_counted_anew = first == 0 or (first == 1 and has_own_number)
        if len(members) > 1 and (
            all(each.says_slice for each in members)
            or (len(by_name) > 1 and is_counted_anew)
            or (len(by_name) >= _SEVERAL and 2 * len(members) <= in_label)
        ):
            yield name, [each.path for each in members]
