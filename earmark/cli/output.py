"""Results, on standard output."""

import sys

import pyarrow as pa
from rich import box
from rich.console import Console
from rich.table import Table

from earmark.progress import printable, say
from earmark.report.formats import WRITERS, for_reading, is_number, rows_of

_ROWS_ON_SCREEN = 500


def tell(text: str = "") -> None:
    print(printable(text), flush=True)


def show(table: pa.Table, format: str = "table") -> None:
    if not table.num_columns:
        return
    if format == "table":
        _draw(table)
    else:
        WRITERS[format](table, sys.stdout)


def _draw(table: pa.Table) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    shown = table.slice(0, _ROWS_ON_SCREEN) if console.is_terminal else table
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for field in table.schema:
        grid.add_column(
            printable(field.name), justify="right" if is_number(field) else "left", overflow="fold"
        )
    for row in rows_of(shown):
        grid.add_row(*(printable(for_reading(value)) for value in row))
    if not console.is_terminal:
        console.width = 100_000  # A pipe has no edge to wrap at.
    console.print(grid)
    if len(shown) < len(table):
        say(f"The first {len(shown)} of {len(table)} rows. --format csv prints them all.")
