"""Printing text and tables on standard output."""

import json
import sys
from collections.abc import Mapping, Sequence
from io import BytesIO, StringIO
from itertools import zip_longest

import pyarrow as pa
import pyarrow.json
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table

from earmark.progress import print_err, printable
from earmark.report.formats import WRITERS, format_value, is_number, iter_rows

_MAX_TERMINAL_ROWS = 500


def print_out(text: str = "") -> None:
    print(printable(text), flush=True)


def print_table(table: pa.Table, format: str = "table") -> None:
    if not table.num_columns:
        return
    console = Console(markup=False, emoji=False, highlight=False)
    if format != "table" and sys.stdout.isatty():
        WRITERS[format](table, text := StringIO())
        print_out(text.getvalue().removesuffix("\n"))
    elif format != "table":
        WRITERS[format](table, sys.stdout)
    elif console.is_terminal:
        _print_rich_table(table, console)
    else:
        print(*_plain_text_lines(table), sep="\n", flush=True)


def table_of(rows: Sequence[Mapping[str, object]], schema: pa.Schema) -> pa.Table:
    """Rows as an Arrow table. Built from JSON, because `pa.table` imports pandas, which is slow."""
    text = "\n".join(map(json.dumps, rows or [{}])).encode()
    options = pyarrow.json.ParseOptions(explicit_schema=schema)
    return pyarrow.json.read_json(BytesIO(text), parse_options=options).slice(0, len(rows))


def _print_rich_table(table: pa.Table, console: Console) -> None:
    shown = table.slice(0, _MAX_TERMINAL_ROWS)
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for field in table.schema:
        grid.add_column(
            printable(field.name), justify="right" if is_number(field) else "left", overflow="fold"
        )
    for row in iter_rows(shown):
        grid.add_row(*(printable(format_value(value)) for value in row))
    console.print(grid)
    if len(shown) < len(table):
        print_err(f"The first {len(shown)} of {len(table)} rows. --format csv prints them all.")


def _plain_text_lines(table: pa.Table) -> list[str]:
    """Every row, aligned and unwrapped, for a pipe. Rich would take seconds on a big table."""
    lines: list[tuple[str, ...]] = []
    for row in (table.column_names, *iter_rows(table)):
        cells = (printable(format_value(value)).expandtabs().split("\n") for value in row)
        lines += zip_longest(*cells, fillvalue="")
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    justifiers = [str.rjust if is_number(field) else str.ljust for field in table.schema]
    header, *body = (
        "  ".join(
            justify(cell, width - cell_len(cell) + len(cell))
            for cell, justify, width in zip(line, justifiers, widths, strict=True)
        )
        for line in lines
    )
    rule = "─" if sys.stdout.encoding.lower().startswith("utf") else "-"
    return [header, rule * cell_len(header), *body]
