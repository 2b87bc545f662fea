"""The web-video paper's figures: Precision@K by each truth, and accuracy against chance."""

from collections.abc import Sequence

from matplotlib.axes import Axes

from earmark.report import charts
from earmark.report.reports import Row, grouped
from earmark.workspace.keys import file_name

_LISTENERS = {"human": "listeners", "simulated": "simulated raters"}
_COLOURS = dict(zip(("label", "human", "simulated"), charts.PALETTE, strict=False))


def figures(curves: Sequence[Row], accuracy: Sequence[Row]) -> dict[str, Axes]:
    """The paper's figure 2, each model's part of figure 3, and figure 4."""
    drawn = {}
    for run, rows in grouped(curves, "run").items():
        for level, its_rows in grouped(rows, "level").items():
            name = f"{level}-{file_name(run) if run else 'combined'}"
            plot = drawn[name] = precision_curves(its_rows)
            plot.set_title(run or "combined", loc="left", fontsize=9)
    return drawn | ({"accuracy": _accuracy(accuracy)} if accuracy else {})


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


def _accuracy(rows: Sequence[Row]) -> Axes:
    plot = charts.axes("Test split of", "Accuracy")
    for column, shift, colour in (("accuracy", -0.2, None), ("chance", 0.2, charts.MUTED)):
        places, shares = [n + shift for n in range(len(rows))], [row[column] for row in rows]
        bars = plot.bar(places, shares, 0.4, color=colour, label=column)
        plot.bar_label(bars, fmt="{:.1%}", fontsize=8)
    plot.set_xticks(range(len(rows)), [charts.short(row["dataset"]) for row in rows])
    plot.set(xlim=(-1, len(rows)), ylim=(0, 1.08))
    plot.legend()
    return plot
