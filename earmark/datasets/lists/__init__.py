"""The one way in for lists, as people and their spreadsheets save them."""

from earmark.datasets.lists.cells import Cells, filled, guarded, seconds, span, whole_number
from earmark.datasets.lists.faults import BadLayout, BadRow
from earmark.datasets.lists.names import LABEL_HEADERS, read_names
from earmark.datasets.lists.tables import Columns, each_row, read_table, rows_in
from earmark.datasets.lists.text import read_text

__all__ = [
    "LABEL_HEADERS",
    "BadLayout",
    "BadRow",
    "Cells",
    "Columns",
    "each_row",
    "filled",
    "guarded",
    "read_names",
    "read_table",
    "read_text",
    "rows_in",
    "seconds",
    "span",
    "whole_number",
]
