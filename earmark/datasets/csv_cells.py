"""Parsing the cells of a CSV: numbers, times and labels, and escaping against CSV injection."""

import ast
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache, cached_property

from earmark.workspace.label_keys import label_key, strip_invisible

Cells = Mapping[str, str]

SPREADSHEET_ERROR = re.compile(r"#(NAME\?|REF!|VALUE!|DIV/0!|NUM!|NULL!|N/A|ERROR!)|Err:5\d\d")
_FORMULA = re.compile(r"'*([=+@\t\r]|-(?![\w.-]*\Z))")
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2},\d{3}")
_NUMBER = re.compile(r"(\d{1,12}([.,]\d*)?|[.,]\d+)([eE][-+]?0?\d)?")
_CLOCK = re.compile(r"(?:(\d{1,6}):(?=[0-5]\d:))?(\d{1,9}):([0-5]\d(?:[.,]\d+)?)")

_WIDE_BAR = "\N{FULLWIDTH VERTICAL LINE}"  # Stands for a label's own "|".
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
# Also Python's tuples and sets, NumPy's arrays, and R's vectors.
_LIST = re.compile(rf"c?[\[({{]\s*(?:(?:{_QUOTED}|np\.str_\((?:{_QUOTED})\))[\s,]*)*[\])}}]")
_BROKEN_LIST = re.compile(r"""\[\s*['"‘“].*|\[[^]]*,[^]]*]""")  # noqa: RUF001
# Not the comma of "Boat, Water vehicle", "Boat,_Water_vehicle" or "1,000 Hz".
_SEPARATOR = re.compile(r"[,;](?![\s_]|(?<=\d,)\d{3}\b)")
_MAY_SEPARATE = re.compile(r"[,;][\s_]*")
_NOT_A_NAME = re.compile(r"""[=<>"{}$#*\\\x00-\x1f]""")  # In such text, a comma is no separator.


class BadRow(Exception):
    """An error in one row. The table's reader adds the file and the line."""


class BadLayout(BadRow):
    """An error that every later row would repeat, so reading stops at the first."""


def required_cell(cells: Cells, column: str) -> str:
    if not cells[column]:
        raise BadRow(f"{column} is empty")
    return cells[column]


def parse_int(cells: Cells, column: str) -> int:
    """Parse `5`, or the `5.0` that pandas and spreadsheets make of it."""
    if not (digits := re.fullmatch(r"(\d{1,18})([.,]0+)?", required_cell(cells, column))):
        raise BadRow(f"{column} ({cells[column]}) is not a whole number")
    return int(digits[1])


def parse_seconds(cells: Cells, column: str) -> float | None:
    """Parse `90`, `90,5`, `1:30` or `00:01:30.5`. An empty cell is None."""
    text = cells[column]
    if not text:
        return None
    if _AMBIGUOUS.fullmatch(text):
        raise BadRow(f"{column} ({text}) could be thousands or decimals. Write it with a point")
    if _NUMBER.fullmatch(text):
        return float(text.replace(",", "."))
    if not (clock := _CLOCK.fullmatch(text)):
        raise BadRow(f"{column} ({text}) is not a time. Write seconds, 0 or more, or m:ss")
    # Joined as text, so that 1:30.1 gives exactly the same float as 90.1.
    whole, _, fraction = clock[3].replace(",", ".").partition(".")
    return float(f"{3600 * int(clock[1] or 0) + 60 * int(clock[2]) + int(whole)}.{fraction}")


def parse_span(cells: Cells, start: str, end: str) -> tuple[float, float | None]:
    """(start, end) in seconds, from the columns so named. An empty end is None."""
    start_s, end_s = parse_seconds(cells, start) or 0.0, parse_seconds(cells, end)
    if end_s is not None and end_s <= start_s:
        order = "before" if end_s < start_s else "the same as"
        raise BadRow(f"{end} ({cells[end]}) is {order} {start} ({cells[start] or 0})")
    return start_s, end_s


def escape_formula(text: str) -> str:
    """Prefix `'` to text that a spreadsheet would run as a formula. Reading removes it again."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def reject_spreadsheet_errors(cells: Cells) -> None:
    for name, cell in cells.items():
        if SPREADSHEET_ERROR.fullmatch(cell):
            raise BadRow(
                f"{name} is {cell}: a spreadsheet took the value for a formula, as it does "
                'with ids that start with "-". Restore it, and format the column as text'
            )


class LabelCodec:
    """Reads and writes the label cells of one table.

    Labels stand between bars, in a Python or JSON list, or between commas. "dog, rain" and "Boat,
    Water vehicle" look alike, so the table's other cells tell them apart.
    """

    def __init__(self, all_cells: Callable[[], Iterable[str]], known: Iterable[str] = ()) -> None:
        self._known = set(map(label_key, known))  # A cell that is one of these is never split.
        self._all_cells = all_cells  # Called only if a cell is ambiguous.
        self.read = cache(self._read)

    def write(self, labels: tuple[str, ...]) -> str:
        """A cell that is read back as these labels. A trailing bar removes any ambiguity."""
        cell = join_labels(labels)
        # The bar also gets "-hum" escaped, and tells "#N/A" from a spreadsheet's error.
        needs_escape = cell.startswith(("-", "#")) and escape_formula(cell) == cell
        with suppress(BadRow):
            if not needs_escape and self.read(cell) == labels:
                return cell
        return f"{cell}|"

    def _read(self, cell: str) -> tuple[str, ...]:
        if self._known and label_key(cell) in self._known:
            return (cell,)
        labels, is_certain = _split(cell)
        return tuple(
            labels if is_certain else (x for each in labels for x in self._split_if_several(each))
        )

    def _split_if_several(self, text: str) -> list[str]:
        parts = _cleaned(_MAY_SEPARATE.split(text))
        if len(parts) < 2:
            return [text]
        known, as_part = self._vocabulary
        keys = list(map(label_key, parts))
        if known.issuperset(keys):
            return parts
        if not known.isdisjoint(keys) or all(as_part[key] > 1 for key in keys):
            raise BadRow(
                f'"{text}" may be one label or {len(parts)}. '
                f'Write "{"|".join(parts)}" for {len(parts)}, or "{text}|" for one'
            )
        return [text]

    @cached_property
    def _vocabulary(self) -> tuple[set[str], Counter[str]]:
        """The keys of the table's labels, and how many labels have each key between commas."""
        labels: dict[str, str] = {}
        for cell in set(self._all_cells()):
            with suppress(BadRow):  # Its own row reports it.
                labels |= {label_key(label): label for label in _split(cell)[0]}
        parts = (set(map(label_key, _MAY_SEPARATE.split(label))) for label in labels.values())
        return set(labels), Counter(key for keys in parts for key in keys)


def join_labels(labels: Iterable[str]) -> str:
    return "|".join(label.replace("|", _WIDE_BAR) for label in labels)


def _split(cell: str) -> tuple[list[str], bool]:
    """A cell's labels, and whether they are certain to need no further splitting at commas."""
    cell = strip_invisible(cell).strip()
    if _LIST.fullmatch(cell):
        return _cleaned(map(_unquoted, re.findall(_QUOTED, cell))), True
    if "|" in cell:
        return _cleaned(cell.split("|")), True
    if _BROKEN_LIST.fullmatch(cell):
        raise BadRow(f'{cell} is no list of quoted labels. Write them as "dog|rain"')
    return _cleaned([cell] if _NOT_A_NAME.search(cell) else _SEPARATOR.split(cell)), False


def _unquoted(quoted: str) -> str:
    with suppress(ValueError):
        return str(json.loads(quoted))
    try:
        return str(ast.literal_eval(quoted))
    except (SyntaxError, ValueError):
        raise BadRow(f'{quoted} is not valid in a list. Write the labels as "dog|rain"') from None


def _cleaned(labels: Iterable[str]) -> list[str]:
    trimmed = (strip_invisible(label).strip().replace(_WIDE_BAR, "|") for label in labels)
    return list(filter(None, trimmed))
