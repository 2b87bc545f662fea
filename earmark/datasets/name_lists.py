"""Reading a list of names, such as labels: one to a line, or one column of a table."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from earmark.datasets.csv_cells import (
    SPREADSHEET_ERROR,
    BadRow,
    Cells,
    reject_spreadsheet_errors,
    required_cell,
    unescape_formula,
)
from earmark.datasets.csv_io import (
    COMMENTS,
    DELIMITERS,
    Columns,
    normalise_title,
    parse_each,
    parse_table,
)
from earmark.text_files import read_text

LABEL_HEADERS = ("label", "labels", "display_name", "class", "category", "sound", "name")
_MAX_HEADER_LINE = 5
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
# In a name, such as "Boat, Water vehicle", a comma has a space after it.
_BETWEEN_CELLS = re.compile(r'[;\t]|,(?!\s)|"\s*,|,\s*"')


def read_names(
    path: Path, headers: Sequence[str], check: Callable[[str], str] | None = None
) -> list[str]:
    """The names in a file. In a table, they are under the first of `headers` that it has.

    `check` maps a name to its canonical form, or raises `BadRow`.
    """

    def name_in(cells: Cells) -> str:
        [column] = cells
        reject_spreadsheet_errors(cells)
        return (check or str)(" ".join(required_cell(cells, column).split()))

    text = read_text(path)
    trimmed = (line.strip().rstrip(f" {DELIMITERS}") for line in text.split("\n"))
    lines = [(number, line) for number, line in enumerate(trimmed, start=1) if line]
    is_one_column = False
    for index, (_, line) in enumerate(lines[:_MAX_HEADER_LINE]):
        cells = [normalise_title(cell) for cell in re.split(f"[{DELIMITERS}]", line)]
        if header := next((header for header in headers if normalise_title(header) in cells), None):
            if len(cells) > 1:
                return list(parse_table(text, path, Columns([header]), name_in))
            lines, is_one_column = lines[index + 1 :], True
            break
    lines = [(number, line) for number, line in lines if not _is_comment(line)]
    # If every line has a comma, only a header or `check` can tell names from a table's rows.
    may_be_rows = not (is_one_column or check) and all("," in line for _, line in lines)

    def name_on(line: str) -> str:
        if quoted := _QUOTED.fullmatch(line):
            line = quoted[1].replace('""', '"').strip()
        elif may_be_rows or _BETWEEN_CELLS.search(line):
            raise BadRow(
                f"has several cells. Head the column of names {headers[0]}, "
                "or write one name to a line, in quotes if it has a comma"
            )
        return name_in({"the name": unescape_formula(line)})

    return list(parse_each(path, lines, name_on))


def _is_comment(line: str) -> bool:
    return line.startswith(("#", *COMMENTS)) and not SPREADSHEET_ERROR.fullmatch(line)
