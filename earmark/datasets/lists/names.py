"""A list of names: one to a line, or one column of a table."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from earmark.datasets.lists.cells import (
    SPREADSHEET_ERROR,
    Cells,
    filled,
    refuse_spreadsheet_errors,
    unguarded,
)
from earmark.datasets.lists.faults import BadRow, parsed
from earmark.datasets.lists.tables import COMMENTS, DELIMITERS, Columns, plain, rows_in
from earmark.datasets.lists.text import read_text

LABEL_HEADERS = ("label", "labels", "display_name", "class", "category", "sound", "name")
_HEADER_WITHIN_LINES = 5
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
# In a name, such as "Boat, Water vehicle", a comma has a space after it.
_BETWEEN_CELLS = re.compile(r'[;\t]|,(?!\s)|"\s*,|,\s*"')


def read_names(
    path: Path, headers: Sequence[str], check: Callable[[str], str] | None = None
) -> list[str]:
    """A table's column is the first of these headers that it has. `check` knows the names."""

    def name_in(cells: Cells) -> str:
        [column] = cells
        refuse_spreadsheet_errors(cells)
        return (check or str)(" ".join(filled(cells, column).split()))

    text = read_text(path)
    trimmed = (line.strip().rstrip(f" {DELIMITERS}") for line in text.split("\n"))
    lines = [(number, line) for number, line in enumerate(trimmed, start=1) if line]
    is_one_column = False
    for index, (_, line) in enumerate(lines[:_HEADER_WITHIN_LINES]):
        cells = [plain(cell) for cell in re.split(f"[{DELIMITERS}]", line)]
        if header := next((header for header in headers if plain(header) in cells), None):
            if len(cells) > 1:
                return list(rows_in(text, path, Columns([header]), name_in))
            lines, is_one_column = lines[index + 1 :], True
            break
    lines = [(number, line) for number, line in lines if not _is_comment(line)]
    # Only a header, a line without a comma or the known names can tell these from a table's rows.
    may_be_rows = not (is_one_column or check) and all("," in line for _, line in lines)

    def name_on(line: str) -> str:
        if quoted := _QUOTED.fullmatch(line):
            line = quoted[1].replace('""', '"').strip()
        elif may_be_rows or _BETWEEN_CELLS.search(line):
            raise BadRow(
                f"has several cells. Head the column of names {headers[0]}, "
                "or write one name to a line, in quotes if it has a comma"
            )
        return name_in({"the name": unguarded(line)})

    return list(parsed(path, lines, name_on))


def _is_comment(line: str) -> bool:
    return line.startswith(("#", *COMMENTS)) and not SPREADSHEET_ERROR.fullmatch(line)
