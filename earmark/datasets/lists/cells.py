"""What a cell holds: a number, a time, or text that a spreadsheet must not run."""

import re
from collections.abc import Mapping

from earmark.datasets.lists.faults import BadRow

Cells = Mapping[str, str]

SPREADSHEET_ERROR = re.compile(r"#(NAME\?|REF!|VALUE!|DIV/0!|NUM!|NULL!|N/A|ERROR!)|Err:5\d\d")
_FORMULA = re.compile(r"'*([=+@\t\r]|-(?![\w.-]*\Z))")
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2},\d{3}")
_NUMBER = re.compile(r"(\d{1,12}([.,]\d*)?|[.,]\d+)([eE][-+]?0?\d)?")
_CLOCK = re.compile(r"(?:(\d{1,6}):(?=[0-5]\d:))?(\d{1,9}):([0-5]\d(?:[.,]\d+)?)")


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
    if _AMBIGUOUS.fullmatch(text):
        raise BadRow(f"{column} ({text}) could be thousands or decimals. Write it with a point")
    if _NUMBER.fullmatch(text):
        return float(text.replace(",", "."))
    if not (clock := _CLOCK.fullmatch(text)):
        raise BadRow(f"{column} ({text}) is not a time. Write seconds, 0 or more, or m:ss")
    # Summed as text, so that 1:30.1 is the very number that 90.1 is.
    whole, _, fraction = clock[3].replace(",", ".").partition(".")
    return float(f"{3600 * int(clock[1] or 0) + 60 * int(clock[2]) + int(whole)}.{fraction}")


def span(cells: Cells, start: str, end: str) -> tuple[float, float | None]:
    start_s, end_s = seconds(cells, start) or 0.0, seconds(cells, end)
    if end_s is not None and end_s <= start_s:
        order = "before" if end_s < start_s else "the same as"
        raise BadRow(f"{end} ({cells[end]}) is {order} {start} ({cells[start] or 0})")
    return start_s, end_s


def guarded(text: str) -> str:
    """A cell that no spreadsheet will run. Reading a list takes the guard off again."""
    return f"'{text}" if _FORMULA.match(text) else text


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def refuse_spreadsheet_errors(cells: Cells) -> None:
    for name, cell in cells.items():
        if SPREADSHEET_ERROR.fullmatch(cell):
            raise BadRow(
                f"{name} is {cell}: a spreadsheet took the value for a formula, as it does "
                'with ids that start with "-". Restore it, and format the column as text'
            )
