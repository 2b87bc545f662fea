"""The one look of every chart, and its way into the page as inline SVG.

A chart is as wide as a phone, and a wide screen sets several side by side. Titles and legends are
HTML (the `chart` macro), where a long name can wrap and any script has a font.
"""

import io
import itertools
import threading
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import matplotlib.style
from markupsafe import Markup
from matplotlib import rcsetup
from matplotlib.axes import Axes
from matplotlib.dates import DateFormatter, DayLocator
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from earmark.report.reports import Row

INK, MUTED, RULE = "#1d2630", "#5d6875", "#e4e6ea"
# After Okabe and Ito, whose colours stay apart under colour blindness.
PALETTE = ("#0b6e99", "#d55e00", "#009e73", "#b8579a", "#e69f00", "#56b4e9")

_STYLE: dict[str, Any] = {
    "svg.fonttype": "none",  # Text stays text.
    "svg.hashsalt": "earmark",
    "text.parse_math": False,  # A label may hold dollar signs.
    "font.size": 9,
    "text.color": INK,
    "axes.prop_cycle": rcsetup.cycler(color=PALETTE),
    "axes.edgecolor": "#b9bfc7",
    "axes.labelcolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "grid.color": RULE,
    "xtick.color": "#b9bfc7",
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "ytick.left": False,
    "lines.linewidth": 1.8,
    "lines.markersize": 4,
    "legend.frameon": False,
}
_LONGEST_NAME = 18
_drawing = threading.RLock()


@dataclass(frozen=True)
class Chart:
    svg: Markup
    legend: dict[str, str] = field(default_factory=dict)  # Colours, by what they stand for.


@contextmanager
def style() -> Iterator[None]:
    """The page draws inside this. matplotlib's settings are global, so threads take turns."""
    with _drawing, matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # The browser draws the text, with fonts that matplotlib does not have.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


def axes(x_title: str, y_title: str, size_in: tuple[float, float] = (4.2, 2.6)) -> Axes:
    return Figure(size_in, layout="constrained").add_subplot(xlabel=x_title, ylabel=y_title)


def stacked_axes(x_title: str, y_titles: Sequence[str]) -> list[Axes]:
    """Plots one above the other, for quantities that share an x axis but not a scale."""
    figure = Figure((4.2, 0.5 + 1.25 * len(y_titles)), layout="constrained")
    plots: list[Axes] = list(figure.subplots(len(y_titles), sharex=True, squeeze=False).flat)
    for plot, title in zip(plots, y_titles, strict=True):
        plot.set_ylabel(title)
    plots[-1].set_xlabel(x_title)
    figure.align_ylabels()
    return plots


def line(plot: Axes, rows: Sequence[Row], columns: tuple[str, str], colour: str) -> None:
    """Two columns of a report as x and y. Points are marked while they are few."""
    x, y = ([row[column] for row in rows] for column in columns)
    plot.plot(x, y, "o-" if len(rows) <= 15 else "-", color=colour, clip_on=False)


def colours(names: Iterable[str]) -> dict[str, str]:
    return dict(zip(names, itertools.cycle(PALETTE), strict=False))


def short(name: str) -> str:
    """A label or a name that fits beside an axis."""
    return name if len(name) <= _LONGEST_NAME else f"{name[:7]}…{name[8 - _LONGEST_NAME :]}"


def count_along_x(plot: Axes) -> None:
    plot.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))


def days_along_x(plot: Axes, first: date, last: date) -> None:
    plot.xaxis.set_major_locator(DayLocator(interval=1 + (last - first).days // 5))  # type: ignore[no-untyped-call]
    plot.xaxis.set_major_formatter(DateFormatter("%d %b"))  # type: ignore[no-untyped-call]


def finish(plot: Axes, legend: dict[str, str] | None = None) -> Chart:
    """The whole figure that `plot` belongs to, ready for the `chart` macro."""
    figure, file = plot.get_figure(root=True), io.StringIO()
    assert figure is not None
    unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(file, format="svg", metadata=unsigned, transparent=True, dpi=144)
    svg = file.getvalue()
    return Chart(Markup(svg[svg.index("<svg") :]), legend or {})  # matplotlib has escaped its text.
