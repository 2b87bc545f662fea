"""The one way in for lists, as people and their spreadsheets save them."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TypeVar

from earmark.errors import InputError

Raw = TypeVar("Raw")
Parsed = TypeVar("Parsed")
Cells = Mapping[str, str]

_DELIMITERS = ",;\t"
_HEADER_WITHIN_LINES = 30
_NAMES_HEADER_WITHIN_LINES = 5
_FAULTS_SHOWN = 20
_COMMENTS = ("# ", "```")  # Not a bare "#", which also starts "#NAME?" and "#1.wav".
_SPREADSHEET_ERROR = re.compile(r"#(NAME\?|REF!|VALUE!|DIV/0!|NUM!|NULL!|N/A|ERROR!)|Err:5\d\d")
_FORMULA = re.compile(r"'*([=+@\t\r]|-(?![\w.-]*\Z))")


class BadRow(Exception):
    """What is wrong with one row. The reader adds the file and the line."""


class _OpenQuote(Exception):
    """The line after which rows can no longer be told apart."""


@dataclass(frozen=True)
class Columns:
    required: Sequence[str]
    optional: Sequence[str] = ()
    aliases: Mapping[str, str] | None = None
    # A published format: it needs no header, and a last required column takes the rest of the row.
    in_this_order: bool = False

    def of(self, header: Sequence[str]) -> list[str]:
        """A header's cells under our names for them."""
        ours = {_plain(name): name for name in (*self.required, *self.optional)}
        ours |= {_plain(alias): name for alias, name in (self.aliases or {}).items()}
        return [ours.get(_plain(cell), "") for cell in header]


@dataclass(frozen=True)
class _Header:
    line: int
    delimiter: str
    names: list[str]  # Empty for a column that is not ours.


def read_table(path: Path, columns: Columns, parse: Callable[[Cells], Parsed]) -> list[Parsed]:
    """Parse each row under the header. Every fault is reported, and then nothing is returned."""
    return list(each_row(path, columns, parse))


def each_row(path: Path, columns: Columns, parse: Callable[[Cells], Parsed]) -> Iterator[Parsed]:
    """The same, row by row. Faults are raised at the end, so read all before using any."""
    text = read_text(path)
    header = _find_header(path, text, columns)
    names, width = header.names, len(header.names)
    blank = dict.fromkeys(columns.optional, "")
    needed = 1 + max(map(names.index, columns.required))
    takes_rest = columns.in_this_order and names[-1] == columns.required[-1]
    has_guards, has_errors = "'" in text, bool(_SPREADSHEET_ERROR.search(text))

    def parse_row(row: list[str]) -> Parsed:
        if len(row) > width and takes_rest:
            row = [*row[: width - 1], header.delimiter.join(row[width - 1 :])]
        elif any(row[width:]):
            raise BadRow(
                f"has {len(row)} cells, and the header {width}. "
                f"Put quotes around a value that holds {header.delimiter!r}"
            )
        if len(row) < needed:
            raise BadRow(f"has only {len(row)} of the header's {width} cells. Is it cut off?")
        cells = blank.copy()
        cells.update(zip(names, map(_unguarded, row) if has_guards else row, strict=False))
        cells.pop("", None)
        if has_errors:
            _refuse_spreadsheet_errors(cells)
        return parse(cells)

    def body() -> Iterator[tuple[int, list[str]]]:
        first = None
        for line, row in _rows(text, header):
            if line == header.line:
                first = row
            elif any(row) and row != first and not is_comment(row):  # Joined files repeat these.
                yield line, row

    def is_comment(row: list[str]) -> bool:
        return row[0].startswith(_COMMENTS) and (columns.in_this_order or len(row) == 1)

    return _parsed(path, body(), parse_row)


def read_names(path: Path, headers: Sequence[str], parse: Callable[[str], str] = str) -> list[str]:
    """Names, one to a line, or in a table's column: the first of these headers that it has."""

    def parse_name(cells: Cells) -> str:
        [column] = cells
        _refuse_spreadsheet_errors(cells)
        return parse(" ".join(filled(cells, column).split()))

    lines = enumerate(read_text(path).split("\n"), start=1)
    trimmed = ((line, text.strip().strip(" \t,;")) for line, text in lines)
    written = [(line, text) for line, text in trimmed if text]
    for index, (_, text) in enumerate(written[:_NAMES_HEADER_WITHIN_LINES]):
        cells = [_plain(cell) for cell in re.split(f"[{_DELIMITERS}]", text)]
        if header := next((header for header in headers if _plain(header) in cells), None):
            if len(cells) > 1:
                return read_table(path, Columns([header]), parse_name)
            written = written[index + 1 :]
            break
    # A line is one name even when it holds a comma, as "Boat, Water vehicle" does.
    rows = (
        (line, {"the name": _unguarded(_unquoted(text))})
        for line, text in written
        if not text.startswith(("#", *_COMMENTS)) or _SPREADSHEET_ERROR.fullmatch(text)
    )
    return list(_parsed(path, rows, parse_name))


def read_text(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"No file {path}.") from None
    except IsADirectoryError:
        raise InputError(f"{path} is a folder. It should be a file.") from None
    except UnicodeDecodeError as error:
        line = 1 + error.object.count(b"\n", 0, error.start)
        raise InputError(f"{path}, line {line}: not UTF-8. Save it again as UTF-8.") from None
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.")
    return text


def filled(cells: Cells, column: str) -> str:
    if not cells[column]:
        raise BadRow(f"{column} is empty")
    return cells[column]


def whole_number(cells: Cells, column: str) -> int:
    """`5`, or the `5.0` that pandas and spreadsheets make of it."""
    if not (digits := re.fullmatch(r"(\d{1,18})([.,]0+)?", filled(cells, column))):
        raise BadRow(f"{column} ({cells[column]}) is not a whole number")
    return int(digits[1])


def seconds(cells: Cells, column: str) -> float | None:
    """`90`, `90,5`, `1:30` or `00:01:30.5`. An empty cell is None."""
    text = cells[column]
    if not text:
        return None
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise BadRow(f"{column} ({text}) could be thousands or decimals. Write it with a point")
    if re.fullmatch(r"(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?0?\d)?", text):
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


def _refuse_spreadsheet_errors(cells: Cells) -> None:
    for name, cell in cells.items():
        if _SPREADSHEET_ERROR.fullmatch(cell):
            raise BadRow(
                f"{name} is {cell}: a spreadsheet took the value for a formula, as it does "
                'with ids that start with "-". Restore it, and format the column as text'
            )


def _parsed(
    path: Path, rows: Iterable[tuple[int, Raw]], parse: Callable[[Raw], Parsed]
) -> Iterator[Parsed]:
    faults: list[tuple[int, str]] = []
    line, unshown = None, 0
    try:
        for line, row in rows:
            try:
                yield parse(row)
            except BadRow as fault:
                if len(faults) < _FAULTS_SHOWN:
                    faults.append((line, str(fault)))
                else:
                    unshown += 1
    except _OpenQuote as quote:
        faults.append((quote.args[0], "a quote is not closed where it should be. Is it cut off?"))
    if faults:
        said = [f"{path}, line {at}: {text}{'.' * (text[-1] not in '.?')}" for at, text in faults]
        raise InputError("\n".join(said + [f"And {unshown} more."] * (unshown > 0)))
    if line is None:
        raise InputError(f"{path} lists nothing.")


def _find_header(path: Path, text: str, columns: Columns) -> _Header:
    """The first row that names the required columns, which also tells the delimiter."""
    delimiter = ","
    for line, content in enumerate(islice(_lines(text), _HEADER_WITHIN_LINES), start=1):
        splittings = {
            each: next(csv.reader([content[:10_000]], delimiter=each, skipinitialspace=True), [])
            for each in _DELIMITERS
        }
        widest = max(splittings, key=lambda each: len(splittings[each]))
        cells = splittings[widest]
        while cells and not cells[-1].strip():  # A value out there is a cell that split in two.
            cells.pop()
        delimiter, names = widest if len(cells) > 1 else delimiter, columns.of(cells)
        if set(columns.required) <= set(names):
            for name in filter(None, names):
                if names.count(name) > 1:
                    raise InputError(f"{path}, line {line}: two columns stand for {name}.")
            return _Header(line, widest, names)
    if columns.in_this_order:
        return _Header(0, delimiter, [*columns.required, *columns.optional])
    raise InputError(f"{path} has no header row with the columns {', '.join(columns.required)}.")


def _lines(text: str) -> Iterator[str]:
    return (line[0] for line in re.finditer(r".*\n|.+", text))


def _rows(text: str, header: _Header) -> Iterator[tuple[int, list[str]]]:
    """Each row from the header on, with the line that it starts on."""
    # The csv module takes spaces before a quoted cell, but not after one.
    quoted = re.compile(rf'("(?:[^"]|"")*+")(?: +(?={header.delimiter}|$))?')
    line = first = max(header.line, 1)
    lines = islice(_lines(text), first - 1, None)
    tight = (quoted.sub(r"\1", each) if '" ' in each else each for each in lines)
    reader = csv.reader(tight, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            yield line, list(map(str.strip, row))
            line = first + reader.line_num
    except csv.Error:
        raise _OpenQuote(line) from None
