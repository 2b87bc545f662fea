"""Reading CSV and TSV files as people and spreadsheets save them.

The delimiter and the header are detected, and titles and comments are skipped. Errors are collected
with their line numbers, and reported together.
"""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import TypeVar

from earmark.datasets.csv_cells import (
    BadLayout,
    BadRow,
    Cells,
    reject_spreadsheet_errors,
    unescape_formula,
)
from earmark.errors import InputError
from earmark.text_files import read_text

DELIMITERS = ",;\t"
COMMENTS = ("# ", "```")  # Not a bare "#", which also starts "#NAME?" and "#1.wav".
_MAX_HEADER_LINE = 30
_CHUNK_CHARS = 1 << 20

Raw = TypeVar("Raw")
Parsed = TypeVar("Parsed")

_MAX_ERRORS_SHOWN = 20


@dataclass(frozen=True)
class Columns:
    """The columns that a reader expects."""

    required: Sequence[str]
    optional: Sequence[str] = ()
    aliases: Mapping[str, str] | None = None
    # For a published format: it needs no header, and a last required column takes the row's rest.
    positional: bool = False

    def canonical_names(self, header: Sequence[str]) -> list[str]:
        """The reader's name for each cell of a header, or "" for an unknown column."""
        canonical = {normalise_title(name): name for name in (*self.required, *self.optional)}
        canonical |= {normalise_title(alias): name for alias, name in (self.aliases or {}).items()}
        return [canonical.get(normalise_title(cell), "") for cell in header]


@dataclass(frozen=True)
class CsvHeader:
    line: int  # 0 if there is no header.
    delimiter: str
    names: list[str]  # "" for an unknown column.
    untitled: frozenset[int] = frozenset()


def read_table(path: Path, columns: Columns, parse: Callable[[Cells], Parsed]) -> list[Parsed]:
    """Parse each row under the header. If any is bad, raise one `InputError` for them all."""
    return list(iter_table(path, columns, parse))


def iter_table(path: Path, columns: Columns, parse: Callable[[Cells], Parsed]) -> Iterator[Parsed]:
    """`read_table`, row by row. Errors are raised at the end, so read all before using any."""
    return parse_table(read_text(path), path, columns, parse)


def parse_table(
    text: str, path: Path, columns: Columns, parse: Callable[[Cells], Parsed]
) -> Iterator[Parsed]:
    """`iter_table` for text that has already been read, perhaps from a pipe."""
    return parse_rows(text, path, _find_header(path, text, columns), columns, parse)


def parse_rows(
    text: str, path: Path, header: CsvHeader, columns: Columns, parse: Callable[[Cells], Parsed]
) -> Iterator[Parsed]:
    """`parse_table` under a header that the caller has found."""
    names, width = header.names, len(header.names)
    blank = dict.fromkeys(columns.optional, "")
    needed = 1 + max(map(names.index, columns.required))
    takes_rest = columns.positional and names[-1] == columns.required[-1]
    last = names.index(columns.required[-1])
    # A spreadsheet spreads that rest over untitled columns, and a user may add columns after them.
    spread = list(takewhile(header.untitled.__contains__, range(last + 1, width)))
    spread_until = spread[-1] + 1 if spread and columns.positional else None
    has_escapes, has_unknown_columns = "'" in text, "" in names
    may_have_errors = bool(re.search(r"#[A-Z]", text)) or "Err:" in text

    def fit_to_header(row: list[str]) -> list[str]:
        if len(row) > width and takes_rest:
            return [*row[: width - 1], header.delimiter.join(row[width - 1 :])]
        if any(row[width:]):
            raise BadRow(
                f"has {len(row)} cells, and the header {width}. "
                f"Put quotes around a value that holds {header.delimiter!r}"
            )
        if len(row) < needed:
            others = DELIMITERS.replace(header.delimiter, "")
            if other := next((d for d in others if row[0].count(d) >= needed - 1), None):
                raise BadLayout(
                    f"its cells are separated by {other!r}, and the header's by "
                    f"{header.delimiter!r}. Use one of them throughout"
                )
            raise BadRow(f"has only {len(row)} of the header's {width} cells. Is it cut off?")
        return row

    def parse_row(row: list[str]) -> Parsed:
        row = row if len(row) == width else fit_to_header(row)
        cells = blank.copy()
        cells.update(zip(names, map(unescape_formula, row) if has_escapes else row))  # noqa: B905
        if has_unknown_columns:
            cells.pop("", None)
        if spread_until:
            cells[names[last]] = header.delimiter.join(filter(None, row[last:spread_until]))
        if may_have_errors:
            reject_spreadsheet_errors(cells)
        return parse(cells)

    for line, row in _rows_above_header(text, header, columns):
        with suppress(BadRow):  # A title line does not parse as a row.
            parse_row(row)
            raise InputError(
                f"{path}, line {line}: a row is above the header, as after sorting. "
                f"Move line {header.line} to the top, or delete the lines above it."
            )
    return parse_each(path, _body(text, header, columns.positional), parse_row)


def normalise_title(name: str) -> str:
    """A column title without case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", name).casefold()


def raw_rows(text: str, header: CsvHeader) -> Iterator[list[str]]:
    """The unparsed rows, up to any quoting error, which `parse_rows` reports."""
    with suppress(CsvSyntaxError):
        yield from (row for _, row in _body(text, header, False))


def header_candidates(text: str) -> Iterator[tuple[int, str, list[str]]]:
    """The lines that may be the header, each with the delimiter that gives it the most cells."""
    for line, content in enumerate(islice(_lines(text), _MAX_HEADER_LINE), start=1):
        splittings = {each: _cells(content, each) for each in DELIMITERS}
        widest = max(splittings, key=lambda each: len(splittings[each]))
        cells = splittings[widest]
        # So that a value beyond the last title counts as a surplus cell.
        while cells and not cells[-1].strip():
            cells.pop()
        yield line, widest, cells


def _find_header(path: Path, text: str, columns: Columns) -> CsvHeader:
    """The first row that names the required columns, which also tells the delimiter."""
    delimiter, nearest = ",", (0, 0, list(columns.required))
    for line, widest, cells in header_candidates(text):
        delimiter, names = widest if len(cells) > 1 else delimiter, columns.canonical_names(cells)
        if not (missing := [name for name in columns.required if name not in names]):
            for name in filter(None, names):
                if names.count(name) > 1:
                    raise InputError(f"{path}, line {line}: two columns mean {name}.")
            untitled = frozenset(index for index, cell in enumerate(cells) if not cell.strip())
            return CsvHeader(line, widest, names, untitled)
        if (known := sum(map(bool, names))) > nearest[0]:
            nearest = known, line, missing
    if columns.positional:
        return CsvHeader(0, delimiter, [*columns.required, *columns.optional])
    _, line, missing = nearest
    hint = f" Line {line} lacks {', '.join(missing)}." if line else ""
    raise InputError(
        f"{path} has no header row with the columns {', '.join(columns.required)}.{hint}"
    )


def _rows_above_header(
    text: str, header: CsvHeader, columns: Columns
) -> Iterator[tuple[int, list[str]]]:
    """The lines above the header that look like data rows, and not like prose."""
    lines, spaced = list(islice(_lines(text), header.line)), f"{header.delimiter} "
    needed = [header.names.index(name) for name in columns.required]
    for line, content in enumerate(lines[:-1], start=1):
        row = list(map(str.strip, _cells(content, header.delimiter)))
        is_prose = spaced in content.partition('"')[0] and spaced not in lines[-1]
        is_filled = len(row) > max(needed) and all(row[index] for index in needed)
        if is_filled and sum(map(bool, row)) > 1 and not (is_prose or content.startswith(COMMENTS)):
            yield line, row


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True), [])


def _lines(text: str) -> Iterator[str]:
    """The lines, a chunk at a time, since a StringIO takes four bytes for each character."""

    def chunks() -> Iterator[str]:
        start = 0
        while start < len(text):
            end = text.find("\n", start + _CHUNK_CHARS) + 1 or len(text)
            yield text[start:end]
            start = end

    return chain.from_iterable(map(io.StringIO, chunks()))


def _body(text: str, header: CsvHeader, positional: bool) -> Iterator[tuple[int, list[str]]]:
    """Each row under the header, with the line that it starts on."""
    line = first = max(header.line, 1)
    lines: Iterator[str] = islice(_lines(text), first - 1, None)
    if '" ' in text:  # The csv module takes spaces before a quoted cell, but not after one.
        quoted = re.compile(rf'("(?:[^"]|"")*+")(?: +(?={header.delimiter}|$))?')
        lines = (quoted.sub(r"\1", each) if '" ' in each else each for each in lines)
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    try:
        # Concatenated files repeat their header.
        heading = list(map(str.strip, next(reader))) if header.line else None
        line += reader.line_num
        for cells in reader:
            row = list(map(str.strip, cells))
            is_row = any(row) and row != heading
            if is_row and not (row[0].startswith(COMMENTS) and (positional or not row[1:])):
                yield line, row
            line = first + reader.line_num
    except csv.Error as error:
        if "field limit" in str(error) and first + reader.line_num == line + 1:
            raise CsvSyntaxError(
                line, f"a cell has over {csv.field_size_limit():,} characters"
            ) from None
        raise CsvSyntaxError(
            line, "a quote is not closed where it should be. Is it cut off?"
        ) from None


class CsvSyntaxError(Exception):
    """An error after which no more rows can be read. Its arguments are the line and the cause."""


def parse_each(
    path: Path, rows: Iterable[tuple[int, Raw]], parse: Callable[[Raw], Parsed]
) -> Iterator[Parsed]:
    """Parse (line number, row) pairs. Errors are raised together, after the last row."""
    errors: list[tuple[int, str]] = []
    line, unshown = None, 0
    try:
        for line, row in rows:
            try:
                yield parse(row)
            except BadLayout as error:
                raise CsvSyntaxError(line, str(error)) from None
            except BadRow as error:
                if len(errors) < _MAX_ERRORS_SHOWN:
                    errors.append((line, str(error)))
                else:
                    unshown += 1
    except CsvSyntaxError as error:
        errors.append(error.args)
    if errors:
        messages = [
            f"{path}, line {at}: {text}{'.' * (text[-1] not in '.?')}" for at, text in errors
        ]
        raise InputError("\n".join(messages + [f"And {unshown} more."] * (unshown > 0)))
    if line is None:
        raise InputError(f"{path} lists nothing.")
