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
from rich.console import Console, JustifyMethod
from rich.table import Table
from rich.text import Text

from earmark.progress import print_err, printable
from earmark.report.formats import WRITERS, format_value, is_number, iter_rows

_MAX_TERMINAL_ROWS = 500
_MAX_TERMINAL_BLOCKS = 50
_UNWRAPPED_WIDTH = 29  # That of a clock time.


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
        _print_to_terminal(table, console)
    else:
        print(*_plain_text_lines(table), sep="\n", flush=True)


def table_of(rows: Sequence[Mapping[str, object]], schema: pa.Schema) -> pa.Table:
    """Rows as an Arrow table. Built from JSON, because `pa.table` imports pandas, which is slow."""
    text = "\n".join(map(json.dumps, rows or [{}])).encode()
    options = pyarrow.json.ParseOptions(explicit_schema=schema)
    return pyarrow.json.read_json(BytesIO(text), parse_options=options).slice(0, len(rows))


def _print_to_terminal(table: pa.Table, console: Console) -> None:
    """As a grid if that fits with only long text wrapped, and otherwise as a block for each row."""
    names = list(map(printable, table.column_names))
    rows = [
        [printable(format_value(value)) for value in row]
        for row in iter_rows(table.slice(0, _MAX_TERMINAL_ROWS))
    ]
    widths = [max((cell_len(row[i]) for row in rows), default=0) for i in range(len(names))]
    needed = (
        max(cell_len(n), min(w, _UNWRAPPED_WIDTH)) for n, w in zip(names, widths, strict=True)
    )
    if sum(width + 2 for width in needed) - 2 <= console.width:
        grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for name, width, field in zip(names, widths, table.schema, strict=True):
            justify: JustifyMethod = "right" if is_number(field) else "left"
            is_short = width <= _UNWRAPPED_WIDTH
            grid.add_column(name, justify=justify, overflow="fold", no_wrap=is_short)
        for row in rows:
            grid.add_row(*row)
        console.print(grid)
    elif rows := rows[:_MAX_TERMINAL_BLOCKS]:
        console.print(Text("\n\n").join(_block(names, row, widths, console.width) for row in rows))
    else:
        console.print(f"No rows. The columns are {', '.join(names)}.")
    if len(rows) < len(table):
        print_err(f"The first {len(rows)} of {len(table)} rows. --format csv prints them all.")


def _block(names: list[str], row: list[str], widths: list[int], line_width: int) -> Text:
    """Each value after its column's name, in the same place in every row's block."""
    lines, used = [Text()], 0
    for name, value, width in zip(names, row, widths, strict=True):
        size = cell_len(name) + 2 + width
        if used and used + size > line_width:
            lines.append(Text())
            used = 0
        lines[-1].pad_right(used - lines[-1].cell_len)
        lines[-1].append(f"{name}: ", "dim").append(value)
        used += size + 2
    return Text("\n").join(lines)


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
