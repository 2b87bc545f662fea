"""The web-video paper's figures: Precision@K by each truth, and accuracy against chance."""

from collections.abc import Sequence

from matplotlib.axes import Axes

from earmark.report import charts
from earmark.report.reports import Row, grouped

_LISTENERS = {"human": "listeners", "simulated": "simulated raters"}
_COLOURS = dict(zip(("label", "human", "simulated"), charts.PALETTE, strict=False))


def precision_curves(rows: Sequence[Row]) -> Axes:
    """One run's rows of `query_truth` at one level, or the combined ones: a line for each truth."""
    plot = charts.axes("K", "Precision@K")
    names = {"label": "query" if rows[0]["labelled_by_query"] else "labels", **_LISTENERS}
    judged = grouped((row for row in rows if row["precision"] is not None), "truth")
    for truth, name in names.items():
        if curve := judged.get(truth):
            unjudged = f" ({curve[-1]['unjudged']:,} unjudged)" * bool(curve[-1]["unjudged"])
            charts.line(plot, curve, ("k", "precision"), _COLOURS[truth])
            plot.lines[-1].set_label(name + unjudged)
    plot.set_ylim(0, 1)
    charts.count_along_x(plot)
    if judged:
        plot.legend()
    return plot
