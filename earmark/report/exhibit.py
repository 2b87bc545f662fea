"""What a study has to show, in the one shape that its files are written from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from earmark.report.reports import Row

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Table:
    rows: Sequence[Row]  # With the numbers whole.
    laid_out: Sequence[Mapping[str, str]]  # For reading.


@dataclass(frozen=True)
class Exhibit:
    tables: Mapping[str, Table]
    figures: Callable[[], Mapping[str, "Axes"]]
    caption: str
    simulated: bool
