"""The labels in one cell: between bars, as a Python or JSON list, or between commas."""

import ast
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, cached_property

from earmark.datasets.labels import label_key
from earmark.datasets.lists.cells import guarded
from earmark.datasets.lists.faults import BadRow
from earmark.workspace.folding import visible

_WIDE_BAR = "\N{FULLWIDTH VERTICAL LINE}"  # Stands for a label's own "|".
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
# Also Python's tuples and sets, NumPy's arrays, and R's vectors.
_LIST = re.compile(rf"c?[\[({{]\s*(?:(?:{_QUOTED}|np\.str_\((?:{_QUOTED})\))[\s,]*)*[\])}}]")
_BROKEN_LIST = re.compile(r"""\[\s*['"‘“].*|\[[^]]*,[^]]*]""")  # noqa: RUF001
# Not the comma of "Boat, Water vehicle", "Boat,_Water_vehicle" or "1,000 Hz".
_SEPARATOR = re.compile(r"[,;](?![\s_]|(?<=\d,)\d{3}\b)")
_MAY_SEPARATE = re.compile(r"[,;][\s_]*")
_NO_NAME = re.compile(r"""[=<>"{}$#*\\\x00-\x1f]""")  # In such text, a comma may be anything.


class LabelCells:
    """Reads and writes the label cells of one list.

    "dog, rain" and "Boat, Water vehicle" look alike, so the list's other cells tell them apart.
    """

    def __init__(self, every_cell: Callable[[], Iterable[str]]) -> None:
        self._every_cell = every_cell  # Called only if a cell needs it.
        self.read = cache(self._read)

    def write(self, labels: tuple[str, ...]) -> str:
        """A cell that is read back as these labels. A last bar marks it as one label."""
        cell = joined(labels)
        # It also gets "-hum" its guard, and tells "#N/A" from a spreadsheet's error.
        needs_a_guard = cell.startswith(("-", "#")) and guarded(cell) == cell
        with suppress(BadRow):
            if not needs_a_guard and self.read(cell) == labels:
                return cell
        return f"{cell}|"

    def _read(self, cell: str) -> tuple[str, ...]:
        labels, is_certain = _split(cell)
        return tuple(labels if is_certain else (x for each in labels for x in self._parts(each)))

    def _parts(self, text: str) -> list[str]:
        parts = _tidy(_MAY_SEPARATE.split(text))
        if len(parts) < 2:
            return [text]
        whole, as_part = self._uses
        keys = list(map(label_key, parts))
        if whole.issuperset(keys):
            return parts
        if not whole.isdisjoint(keys) or all(as_part[key] > 1 for key in keys):
            raise BadRow(
                f'"{text}" may be one label or {len(parts)}. '
                f'Write "{"|".join(parts)}" for {len(parts)}, or "{text}|" for one'
            )
        return [text]

    @cached_property
    def _uses(self) -> tuple[set[str], Counter[str]]:
        """The keys of the list's labels, and in how many of them each key is a part."""
        labels: dict[str, str] = {}
        for cell in set(self._every_cell()):
            with suppress(BadRow):  # Its own row reports it.
                labels |= {label_key(label): label for label in _split(cell)[0]}
        parts = (set(map(label_key, _MAY_SEPARATE.split(label))) for label in labels.values())
        return set(labels), Counter(key for keys in parts for key in keys)


def joined(labels: Iterable[str]) -> str:
    return "|".join(label.replace("|", _WIDE_BAR) for label in labels)


def _split(cell: str) -> tuple[list[str], bool]:
    """The labels, and whether it is certain that none of them is several."""
    cell = visible(cell).strip()
    if _LIST.fullmatch(cell):
        return _tidy(map(_unquoted, re.findall(_QUOTED, cell))), True
    if "|" in cell:
        return _tidy(cell.split("|")), True
    if _BROKEN_LIST.fullmatch(cell):
        raise BadRow(f'{cell} is no list of quoted labels. Write them as "dog|rain"')
    return _tidy([cell] if _NO_NAME.search(cell) else _SEPARATOR.split(cell)), False


def _unquoted(quoted: str) -> str:
    with suppress(ValueError):
        return str(json.loads(quoted))
    try:
        return str(ast.literal_eval(quoted))
    except (SyntaxError, ValueError):
        raise BadRow(f'{quoted} is not valid in a list. Write the labels as "dog|rain"') from None


def _tidy(labels: Iterable[str]) -> list[str]:
    trimmed = (visible(label).strip().replace(_WIDE_BAR, "|") for label in labels)
    return list(filter(None, trimmed))
