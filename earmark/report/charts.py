"""The shared style of all charts, and their export as inline SVG.

A chart is as wide as a phone, and a wide screen sets several side by side. Titles and legends are
HTML (the `chart` macro), where a long name can wrap and any script has a font.

matplotlib is slow to import, so it is imported only by the functions that draw.
"""

from __future__ import annotations

import io
import itertools
import threading
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from earmark.report.queries import Row

if TYPE_CHECKING:
    from matplotlib.axes import Axes

INK, MUTED, GRID = "#1d2630", "#5d6875", "#e4e6ea"
# After Okabe and Ito, whose colours stay apart under colour blindness.
PALETTE = ("#0b6e99", "#d55e00", "#009e73", "#b8579a", "#e69f00", "#56b4e9")

_STYLE: dict[str, Any] = {
    "svg.fonttype": "none",  # Text stays text.
    "svg.hashsalt": "earmark",
    "text.parse_math": False,  # A label may hold dollar signs.
    "font.size": 9,
    "text.color": INK,
    "axes.edgecolor": "#b9bfc7",
    "axes.labelcolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "grid.color": GRID,
    "xtick.color": "#b9bfc7",
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "ytick.left": False,
    "lines.linewidth": 1.8,
    "lines.markersize": 4,
    "legend.frameon": False,
}
_MAX_NAME_LENGTH = 18
_style_lock = threading.RLock()


@dataclass(frozen=True)
class Chart:
    svg: Markup
    legend: dict[str, str] = field(default_factory=dict)  # Colours, by legend entry.


@contextmanager
def style() -> Iterator[None]:
    """Draw inside this block. It holds a lock, because matplotlib's settings are global."""
    import matplotlib.style
    from matplotlib.rcsetup import cycler

    settings = {**_STYLE, "axes.prop_cycle": cycler(color=PALETTE)}
    with _style_lock, matplotlib.style.context(["default", settings]), warnings.catch_warnings():
        # The browser draws the text, with fonts that matplotlib does not have.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


def new_axes(x_title: str, y_title: str, size_in: tuple[float, float] = (4.2, 2.6)) -> Axes:
    from matplotlib.figure import Figure

    return Figure(size_in, layout="constrained").add_subplot(xlabel=x_title, ylabel=y_title)


def new_stacked_axes(x_title: str, y_titles: Sequence[str]) -> list[Axes]:
    """Plots one above the other, for quantities that share an x axis but not a scale."""
    from matplotlib.figure import Figure

    figure = Figure((4.2, 0.5 + 1.25 * len(y_titles)), layout="constrained")
    axes: list[Axes] = list(figure.subplots(len(y_titles), sharex=True, squeeze=False).flat)
    for ax, title in zip(axes, y_titles, strict=True):
        ax.set_ylabel(title)
    axes[-1].set_xlabel(x_title)
    figure.align_ylabels()
    return axes


def plot_line(ax: Axes, rows: Sequence[Row], columns: tuple[str, str], colour: str) -> None:
    """Plot two columns of a report as x and y, with markers if there are few points."""
    x, y = ([row[column] for row in rows] for column in columns)
    ax.plot(x, y, "o-" if len(rows) <= 15 else "-", color=colour, clip_on=False)


def assign_colours(names: Iterable[str]) -> dict[str, str]:
    return dict(zip(names, itertools.cycle(PALETTE), strict=False))


def truncate(name: str) -> str:
    """Shorten a name in the middle, so that it fits as a tick label."""
    return name if len(name) <= _MAX_NAME_LENGTH else f"{name[:7]}…{name[8 - _MAX_NAME_LENGTH :]}"


def use_integer_x_axis(ax: Axes) -> None:
    from matplotlib.ticker import MaxNLocator

    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))


def use_date_x_axis(ax: Axes, first: date, last: date) -> None:
    from matplotlib.dates import DateFormatter, DayLocator

    ax.xaxis.set_major_locator(DayLocator(interval=1 + (last - first).days // 5))  # type: ignore[no-untyped-call]
    ax.xaxis.set_major_formatter(DateFormatter("%d %b"))  # type: ignore[no-untyped-call]


def to_chart(ax: Axes, legend: dict[str, str] | None = None) -> Chart:
    """Render the whole figure that `ax` belongs to, for the `chart` macro."""
    figure, file = ax.get_figure(root=True), io.StringIO()
    assert figure is not None
    no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(file, format="svg", metadata=no_metadata, transparent=True, dpi=144)
    svg = file.getvalue()
    return Chart(Markup(svg[svg.index("<svg") :]), legend or {})  # matplotlib has escaped its text.
