"""Formatting values, and writing tables as CSV, JSON, Markdown or LaTeX with every cell escaped."""

import csv
import json
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any, TextIO

import pyarrow as pa

from earmark.datasets.csv_cells import escape_formula
from earmark.progress import printable

_MIN_TEST_CLIPS = 30  # With fewer, even a bootstrap confidence interval is too narrow.
_BATCH_ROWS = 10_000
_LATEX_ESCAPES = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # After \\, they would be options.
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
}


@dataclass(frozen=True)
class _UnixLines:
    """Turns CRLF row endings into LF. With `lineterminator="\\n"`, `csv` leaves a CR unquoted."""

    file: TextIO

    def write(self, row: str) -> None:
        self.file.write(row.removesuffix("\r\n") + "\n")


def write_csv(table: pa.Table, file: TextIO, *, header: bool = True) -> None:
    writer = csv.writer(_UnixLines(file))
    if header:
        writer.writerow(map(escape_formula, table.column_names))
    for batch in table.to_batches(max_chunksize=_BATCH_ROWS):
        writer.writerows(zip(*map(_csv_cells, batch.columns), strict=True))


def _csv_cells(column: pa.Array) -> list[object]:
    values: list[Any] = column.to_pylist()
    if pa.types.is_primitive(column.type):
        return values
    cells = ["|".join(map(str, cell)) if isinstance(cell, list) else cell for cell in values]
    return [escape_formula(cell) if isinstance(cell, str) else cell for cell in cells]


def write_json(table: pa.Table, file: TextIO) -> None:
    names: list[str] = []
    for name in table.column_names:  # A join can give two columns one name.
        names.append(f"{name}_{len(names)}" if name in names else name)
    objects = [
        dict(zip(names, map(_to_json_value, row, names), strict=True)) for row in iter_rows(table)
    ]
    print(json.dumps(objects, ensure_ascii=False, indent=1, default=str), file=file)


def write_markdown(table: pa.Table, file: TextIO) -> None:
    header, *body = _escaped_rows(table, _escape_markdown_syntax)
    rule = ["--:" if is_number(field) else "---" for field in table.schema]
    file.writelines(f"| {' | '.join(cells)} |\n" for cells in (header, rule, *body))


def escape_markdown(value: object) -> str:
    """A value on one line, escaped so that Markdown shows it literally."""
    return _escape_markdown_syntax(_on_one_line(value))


def write_latex(table: pa.Table, file: TextIO) -> None:
    """A `tabular`, with the rules of the booktabs package."""
    header, *body = (" & ".join(cells) + r" \\" for cells in _escaped_rows(table, _escape_latex))
    columns = "".join("r" if is_number(field) else "l" for field in table.schema)
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", header, r"\midrule", *body]
    print(*lines, r"\bottomrule", r"\end{tabular}", sep="\n", file=file)


WRITERS = {"csv": write_csv, "json": write_json, "markdown": write_markdown, "latex": write_latex}


def iter_rows(table: pa.Table) -> Iterator[tuple[object, ...]]:
    for batch in table.to_batches(max_chunksize=_BATCH_ROWS):
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def is_number(field: pa.Field) -> bool:
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    return any(is_kind(field.type) for is_kind in kinds)


def format_value(value: object) -> str:
    match value:
        case None:
            return ""
        case float():
            return f"{value:.2g}" if 0 < abs(value) < 0.001 else f"{value:.3f}"
        case datetime():
            return f"{value:%Y-%m-%d %H:%M:%S}"
        case list():
            return " | ".join(map(format_value, value))
    return str(value)


def format_hours(hours: float) -> str:
    return f"{hours:.2f} hours" if hours >= 0.1 else f"{hours:.2g} hours ({hours * 3600:.0f} s)"


def small_sample_warning(test_clips: int) -> str:
    """A warning to show beside metrics from a small test set, or else an empty string."""
    warning = f"On fewer than {_MIN_TEST_CLIPS} test clips, these metrics mean little."
    return warning if test_clips < _MIN_TEST_CLIPS else ""


def format_interval(low: float | None, high: float | None, sign: str = "") -> str | None:
    """A confidence interval, if there is one. Pass `sign="+"` for a difference."""
    return None if low is None else f"{low:{sign}z.3f} to {high:{sign}z.3f}"


def _escaped_rows(table: pa.Table, escape: Callable[[str], str]) -> Iterator[list[str]]:
    for row in (table.column_names, *iter_rows(table)):
        yield [escape(_on_one_line(cell)) for cell in row]


def _on_one_line(value: object) -> str:
    return printable(" ".join(format_value(value).split()))


def _escape_latex(text: str) -> str:
    """A negative number gets a minus sign, because LaTeX would set a hyphen."""
    return re.sub(r"^-(?=\d)", "$-$", text.translate(str.maketrans(_LATEX_ESCAPES)))


def _escape_markdown_syntax(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", text)


def _to_json_value(value: object, column: str) -> object:
    """Timestamps are UTC, except in columns such as `local_time` and `max(local_hour)`."""
    match value:
        case Decimal():
            return int(value) if value == int(value) else float(value)
        case float() if not math.isfinite(value):
            return None
        case datetime() if value.tzinfo is None:
            return value.isoformat() + ("" if "local_" in column else "Z")
    return value
