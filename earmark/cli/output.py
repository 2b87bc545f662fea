"""Results, on standard output. Whatever a cell holds stays text."""

import csv
import json
import math
import sys
from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal

import pyarrow as pa
from rich import box
from rich.console import Console
from rich.table import Table

from earmark.datasets.lists import guarded
from earmark.progress import printable, say

_ROWS_ON_SCREEN = 500


def tell(text: str = "") -> None:
    print(printable(text), flush=True)


def show(table: pa.Table, format: str = "table") -> None:
    if table.num_columns:
        {"table": _as_table, "csv": _as_csv, "json": _as_json}[format](table)


def _as_table(table: pa.Table) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    shown = table.slice(0, _ROWS_ON_SCREEN) if console.is_terminal else table
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for field in table.schema:
        kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
        is_number = any(is_kind(field.type) for is_kind in kinds)
        grid.add_column(
            printable(field.name), justify="right" if is_number else "left", overflow="fold"
        )
    for row in _rows(shown):
        grid.add_row(*(printable(_for_reading(value)) for value in row))
    if not console.is_terminal:
        console.width = 100_000  # A pipe has no edge to wrap at.
    console.print(grid)
    if len(shown) < len(table):
        say(f"The first {len(shown)} of {len(table)} rows. --format csv prints them all.")


def _as_csv(table: pa.Table) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(guarded, table.column_names))
    for row in _rows(table):
        cells = ("|".join(map(str, cell)) if isinstance(cell, list) else cell for cell in row)
        writer.writerow(guarded(cell) if isinstance(cell, str) else cell for cell in cells)


def _as_json(table: pa.Table) -> None:
    names: list[str] = []
    for name in table.column_names:  # A join can give two columns one name.
        names.append(f"{name}_{len(names)}" if name in names else name)
    objects = [dict(zip(names, map(_for_json, row), strict=True)) for row in _rows(table)]
    print(json.dumps(objects, ensure_ascii=False, indent=1, default=str))


def _rows(table: pa.Table) -> Iterator[tuple[object, ...]]:
    for batch in table.to_batches(max_chunksize=10_000):
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def _for_reading(value: object) -> str:
    match value:
        case None:
            return ""
        case float():
            return f"{value:.2g}" if 0 < abs(value) < 0.001 else f"{value:.3f}"
        case datetime():
            return f"{value:%Y-%m-%d %H:%M:%S}"
        case list():
            return " | ".join(map(_for_reading, value))
    return str(value)


def _for_json(value: object) -> object:
    match value:
        case Decimal():
            return int(value) if value == int(value) else float(value)
        case float() if not math.isfinite(value):
            return None
        case datetime() if value.tzinfo is None:
            return f"{value.isoformat()}Z"
    return value
