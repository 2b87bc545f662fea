"""The one way in for lists, as people and their spreadsheets save them."""

from earmark.datasets.lists.cells import (
    Cells,
    filled,
    guarded,
    seconds,
    span,
    unguarded,
    whole_number,
)
from earmark.datasets.lists.faults import BadLayout, BadRow
from earmark.datasets.lists.names import LABEL_HEADERS, read_names
from earmark.datasets.lists.tables import (
    Columns,
    Header,
    each_row,
    first_rows,
    plain,
    raw_rows,
    read_table,
    rows_in,
    rows_under,
)
from earmark.datasets.lists.text import read_text

__all__ = [
    "LABEL_HEADERS",
    "BadLayout",
    "BadRow",
    "Cells",
    "Columns",
    "Header",
    "each_row",
    "filled",
    "first_rows",
    "guarded",
    "plain",
    "raw_rows",
    "read_names",
    "read_table",
    "read_text",
    "rows_in",
    "rows_under",
    "seconds",
    "span",
    "unguarded",
    "whole_number",
]
