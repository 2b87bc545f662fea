"""A table's header and rows, whatever its delimiter and whatever stands around it."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, takewhile
from pathlib import Path

from earmark.datasets.lists.cells import Cells, refuse_spreadsheet_errors, unguarded
from earmark.datasets.lists.faults import BadLayout, BadRow, Derailed, Parsed, parsed
from earmark.datasets.lists.text import read_text
from earmark.errors import InputError

DELIMITERS = ",;\t"
COMMENTS = ("# ", "```")  # Not a bare "#", which also starts "#NAME?" and "#1.wav".
_HEADER_WITHIN_LINES = 30
_PIECE = 1 << 20


@dataclass(frozen=True)
class Columns:
    required: Sequence[str]
    optional: Sequence[str] = ()
    aliases: Mapping[str, str] | None = None
    # A published format: it needs no header, and a last required column takes the rest of the row.
    in_this_order: bool = False

    def of(self, header: Sequence[str]) -> list[str]:
        """A header's cells under our names for them."""
        ours = {plain(name): name for name in (*self.required, *self.optional)}
        ours |= {plain(alias): name for alias, name in (self.aliases or {}).items()}
        return [ours.get(plain(cell), "") for cell in header]


@dataclass(frozen=True)
class Header:
    line: int  # 0 for a list that has none.
    delimiter: str
    names: list[str]  # Empty for a column that is not ours.
    untitled: frozenset[int] = frozenset()


def read_table(path: Path, columns: Columns, parse: Callable[[Cells], Parsed]) -> list[Parsed]:
    """Parse each row under the header. Every fault is reported, and then nothing is returned."""
    return list(each_row(path, columns, parse))


def each_row(path: Path, columns: Columns, parse: Callable[[Cells], Parsed]) -> Iterator[Parsed]:
    """The same, row by row. Faults are raised at the end, so read all before using any."""
    return rows_in(read_text(path), path, columns, parse)


def rows_in(
    text: str, path: Path, columns: Columns, parse: Callable[[Cells], Parsed]
) -> Iterator[Parsed]:
    """The same, from a file that has been read. It may have been a pipe."""
    return rows_under(text, path, _find_header(path, text, columns), columns, parse)


def rows_under(
    text: str, path: Path, header: Header, columns: Columns, parse: Callable[[Cells], Parsed]
) -> Iterator[Parsed]:
    """The same, under a header that the caller has found."""
    names, width = header.names, len(header.names)
    blank = dict.fromkeys(columns.optional, "")
    needed = 1 + max(map(names.index, columns.required))
    takes_rest = columns.in_this_order and names[-1] == columns.required[-1]
    last = names.index(columns.required[-1])
    # A spreadsheet spreads that rest over columns with no title, and a user adds theirs beyond.
    spread = list(takewhile(header.untitled.__contains__, range(last + 1, width)))
    spread_until = spread[-1] + 1 if spread and columns.in_this_order else None
    has_guards, has_others = "'" in text, "" in names
    may_have_errors = bool(re.search(r"#[A-Z]", text)) or "Err:" in text

    def fitted(row: list[str]) -> list[str]:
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
                    f"its cells are parted by {other!r}, and the header's by "
                    f"{header.delimiter!r}. Use one of them throughout"
                )
            raise BadRow(f"has only {len(row)} of the header's {width} cells. Is it cut off?")
        return row

    def parse_row(row: list[str]) -> Parsed:
        row = row if len(row) == width else fitted(row)
        cells = blank.copy()
        cells.update(zip(names, map(unguarded, row) if has_guards else row))  # noqa: B905
        if has_others:
            cells.pop("", None)
        if spread_until:
            cells[names[last]] = header.delimiter.join(filter(None, row[last:spread_until]))
        if may_have_errors:
            refuse_spreadsheet_errors(cells)
        return parse(cells)

    for line, row in _filled_above(text, header, columns):
        with suppress(BadRow):  # Which is what a title is.
            parse_row(row)
            raise InputError(
                f"{path}, line {line}: a row stands above the header, as after sorting. "
                f"Move line {header.line} to the top, or delete the lines above it."
            )
    return parsed(path, _body(text, header, columns.in_this_order), parse_row)


def plain(name: str) -> str:
    """What the spellings of one header have in common."""
    return re.sub(r"[\W_]+", "", name).casefold()


def raw_rows(text: str, header: Header) -> Iterator[list[str]]:
    """The rows as they stand, up to any fault in their quotes, which `rows_under` reports."""
    with suppress(Derailed):
        yield from (row for _, row in _body(text, header, False))


def first_rows(text: str) -> Iterator[tuple[int, str, list[str]]]:
    """The lines that may be the header, each with the delimiter that gives it the most cells."""
    for line, content in enumerate(islice(_lines(text), _HEADER_WITHIN_LINES), start=1):
        splittings = {each: _cells(content, each) for each in DELIMITERS}
        widest = max(splittings, key=lambda each: len(splittings[each]))
        cells = splittings[widest]
        while cells and not cells[-1].strip():  # A value out there is a cell that split in two.
            cells.pop()
        yield line, widest, cells


def _find_header(path: Path, text: str, columns: Columns) -> Header:
    """The first row that names the required columns, which also tells the delimiter."""
    delimiter, nearest = ",", (0, 0, list(columns.required))
    for line, widest, cells in first_rows(text):
        delimiter, names = widest if len(cells) > 1 else delimiter, columns.of(cells)
        if not (lacking := [name for name in columns.required if name not in names]):
            for name in filter(None, names):
                if names.count(name) > 1:
                    raise InputError(f"{path}, line {line}: two columns stand for {name}.")
            untitled = frozenset(place for place, cell in enumerate(cells) if not cell.strip())
            return Header(line, widest, names, untitled)
        if (known := sum(map(bool, names))) > nearest[0]:
            nearest = known, line, lacking
    if columns.in_this_order:
        return Header(0, delimiter, [*columns.required, *columns.optional])
    _, line, lacking = nearest
    hint = f" Line {line} lacks {', '.join(lacking)}." if line else ""
    raise InputError(
        f"{path} has no header row with the columns {', '.join(columns.required)}.{hint}"
    )


def _filled_above(text: str, header: Header, columns: Columns) -> Iterator[tuple[int, list[str]]]:
    """The lines above the header that have a row's shape, and are not spaced as prose is."""
    lines, spaced = list(islice(_lines(text), header.line)), f"{header.delimiter} "
    needed = [header.names.index(name) for name in columns.required]
    for line, content in enumerate(lines[:-1], start=1):
        row = list(map(str.strip, _cells(content, header.delimiter)))
        is_prose = spaced in content.partition('"')[0] and spaced not in lines[-1]
        is_filled = len(row) > max(needed) and all(row[place] for place in needed)
        if is_filled and sum(map(bool, row)) > 1 and not (is_prose or content.startswith(COMMENTS)):
            yield line, row


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True), [])


def _lines(text: str) -> Iterator[str]:
    """Piece by piece, since a StringIO takes four bytes for each character."""

    def pieces() -> Iterator[str]:
        start = 0
        while start < len(text):
            end = text.find("\n", start + _PIECE) + 1 or len(text)
            yield text[start:end]
            start = end

    return chain.from_iterable(map(io.StringIO, pieces()))


def _body(text: str, header: Header, is_published: bool) -> Iterator[tuple[int, list[str]]]:
    """Each row under the header, with the line that it starts on."""
    line = first = max(header.line, 1)
    lines: Iterator[str] = islice(_lines(text), first - 1, None)
    if '" ' in text:  # The csv module takes spaces before a quoted cell, but not after one.
        quoted = re.compile(rf'("(?:[^"]|"")*+")(?: +(?={header.delimiter}|$))?')
        lines = (quoted.sub(r"\1", each) if '" ' in each else each for each in lines)
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    try:
        # Files that were joined repeat their header.
        heading = list(map(str.strip, next(reader))) if header.line else None
        line += reader.line_num
        for cells in reader:
            row = list(map(str.strip, cells))
            is_row = any(row) and row != heading
            if is_row and not (row[0].startswith(COMMENTS) and (is_published or not row[1:])):
                yield line, row
            line = first + reader.line_num
    except csv.Error as error:
        if "field limit" in str(error) and first + reader.line_num == line + 1:
            raise Derailed(line, f"a cell has over {csv.field_size_limit():,} characters") from None
        raise Derailed(line, "a quote is not closed where it should be. Is it cut off?") from None
