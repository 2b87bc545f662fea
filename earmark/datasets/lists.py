"""The one way in for lists, as people and their spreadsheets save them."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TypeVar

from earmark.errors import InputError

Parsed = TypeVar("Parsed")
Cells = Mapping[str, str]

_DELIMITERS = ",;\t"
_HEADER_WITHIN_LINES = 30
_FAULTS_SHOWN = 20
_SPREADSHEET_ERROR = re.compile(r"#(NAME\?|REF!|VALUE!|DIV/0!|NUM!|NULL!|N/A|ERROR!)|Err:5\d\d")
_FORMULA = re.compile(r"'*([=+@\t\r]|-(?![\w.-]*\Z))")


class BadRow(Exception):
    """What is wrong with one row. The reader adds the file and the line."""


@dataclass(frozen=True)
class Columns:
    required: Sequence[str]
    optional: Sequence[str] = ()
    aliases: Mapping[str, str] | None = None

    def of(self, header: Sequence[str]) -> list[str]:
        """A header's cells under our names for them."""
        ours = {_plain(name): name for name in (*self.required, *self.optional)}
        ours |= {_plain(alias): name for alias, name in (self.aliases or {}).items()}
        return [ours.get(_plain(cell), "") for cell in header]


def read_table(path: Path, columns: Columns, parse: Callable[[Cells], Parsed]) -> list[Parsed]:
    """Parse each row under the header. Every fault is reported, and then nothing is returned."""
    text = read_text(path)
    delimiter, header_line, names = _find_header(path, text, columns)
    blank = dict.fromkeys(columns.optional, "")
    needed = 1 + max(map(names.index, columns.required))

    def parse_row(row: list[str]) -> Parsed:
        if any(row[len(names) :]):
            raise BadRow(
                f"has {len(row)} cells, and the header {len(names)}. "
                f"Put quotes around a value that holds {delimiter!r}"
            )
        if len(row) < needed:
            raise BadRow(f"has only {len(row)} of the header's {len(names)} cells. Is it cut off?")
        cells = blank | dict(zip(names, map(_unguarded, row), strict=False))
        cells.pop("", None)
        for name, cell in cells.items():
            if _SPREADSHEET_ERROR.fullmatch(cell):
                raise BadRow(
                    f"{name} is {cell}: a spreadsheet took the value for a formula, as it does "
                    'with ids that start with "-". Restore it, and format the column as text'
                )
        return parse(cells)

    parsed, faults, header = [], [], None
    for line, row in _rows(path, text, delimiter):
        if line == header_line:
            header = row
        elif line > header_line and any(row) and row != header:  # Joined files repeat it.
            try:
                parsed.append(parse_row(row))
            except BadRow as fault:
                faults.append(f"{path}, line {line}: {str(fault).rstrip('.')}.".replace("?.", "?"))
    if faults:
        more = len(faults) - _FAULTS_SHOWN
        raise InputError("\n".join(faults[:_FAULTS_SHOWN] + [f"And {more} more."] * (more > 0)))
    if not parsed:
        raise InputError(f"{path} has a header but no rows.")
    return parsed


def read_names(path: Path, headers: Sequence[str]) -> list[str]:
    """Names, one to a line, or in the column of a table that has one of these headers."""
    text = read_text(path)
    columns = Columns(headers[:1], aliases=dict.fromkeys(headers, headers[0]))
    lines = [line.strip() for line in text.splitlines() if line.strip(" \t,;")]
    if any(headers[0] in columns.of(re.split("[,;\t]", line)) for line in lines[:3]):
        names = read_table(path, columns, lambda cells: cells[headers[0]])
    else:
        # A line is one name even when it holds a comma, as "Boat, Water vehicle" does.
        names = [_unquoted(line.rstrip(" \t,;")) for line in lines if not line.startswith("#")]
    if not any(names):
        raise InputError(f"{path} lists no names.")
    return [name for name in names if name]


def read_text(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise InputError(f"No file {path}.") from None
    except IsADirectoryError:
        raise InputError(f"{path} is a folder. It should be a file.") from None
    except UnicodeDecodeError as error:
        line = 1 + error.object.count(b"\n", 0, error.start)
        raise InputError(f"{path}, line {line}: not UTF-8. Save it again as UTF-8.") from None
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.")
    return text


def seconds(cells: Cells, column: str) -> float | None:
    """`90`, `90,5`, `1:30` or `00:01:30.5`. An empty cell is None."""
    text = cells[column]
    if not text:
        return None
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise BadRow(f"{column} ({text}) could be thousands or decimals. Write it with a point")
    if re.fullmatch(r"(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d)?", text):
        return float(text.replace(",", "."))
    clock = re.fullmatch(r"(?:(\d+):(?=[0-5]\d:))?(\d+):([0-5]\d(?:[.,]\d+)?)", text)
    if not clock:
        raise BadRow(f"{column} ({text}) is not a time. Write seconds, 0 or more, or m:ss")
    return 3600 * int(clock[1] or 0) + 60 * int(clock[2]) + float(clock[3].replace(",", "."))


def span(cells: Cells, start: str, end: str) -> tuple[float, float | None]:
    start_s, end_s = seconds(cells, start) or 0.0, seconds(cells, end)
    if end_s is not None and end_s <= start_s:
        order = "before" if end_s < start_s else "the same as"
        raise BadRow(f"{end} ({cells[end]}) is {order} {start} ({cells[start] or 0})")
    return start_s, end_s


def guarded(text: str) -> str:
    """A cell that no spreadsheet will run. Reading a list takes the guard off again."""
    return f"'{text}" if _FORMULA.match(text) else text


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _unquoted(line: str) -> str:
    return line[1:-1].replace('""', '"').strip() if line[0] == line[-1] == '"' else line


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()


def _find_header(path: Path, text: str, columns: Columns) -> tuple[str, int, list[str]]:
    """The first row that names the required columns, which also tells the delimiter."""
    for line, content in enumerate(islice(io.StringIO(text), _HEADER_WITHIN_LINES), start=1):
        splittings = {d: next(csv.reader([content[:10_000]], delimiter=d), []) for d in _DELIMITERS}
        delimiter = max(splittings, key=lambda d: len(splittings[d]))
        names = columns.of(splittings[delimiter])
        if set(columns.required) <= set(names):
            for name in filter(None, names):
                if names.count(name) > 1:
                    raise InputError(f"{path}, line {line}: two columns stand for {name}.")
            return delimiter, line, names
    raise InputError(f"{path} has no header row with the columns {', '.join(columns.required)}.")


def _rows(path: Path, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row with the line that it starts on."""
    # The csv module takes spaces before a quoted cell, but not after one.
    lines = (re.sub(rf'" +(?={delimiter}|$)', '"', line) for line in io.StringIO(text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            yield line, [cell.strip() for cell in row]
            line = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"{path}, line {line}: a quote is not closed where it should be. Is the file cut off?"
        ) from None
