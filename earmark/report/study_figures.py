"""A study's figures, drawn from its rows of the reports."""

from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes

from earmark.report import charts
from earmark.report.reports import Row
from earmark.report.study_tables import condition_title

OURS, PUBLISHED = charts.PALETTE[:2]


def figures(rows: Mapping[str, Sequence[Row]]) -> dict[str, Axes]:
    return {
        "map": _map(rows["study_summary"]),
        "drop": _drop(rows["study_summary"]),
        "histogram": _histogram(rows["study_histogram"]),
    }


def _map(summary: Sequence[Row]) -> Axes:
    plot = _against_conditions(summary, "MAP")
    _points(plot, summary, [row["map"] for row in summary], [row["map_ci"] for row in summary])
    published = [
        (place, row["published_map"])
        for place, row in zip(_places(summary), summary, strict=True)
        if row["published_map"] is not None
    ]
    if published:
        plot.plot(*zip(*published, strict=True), "D", color=PUBLISHED, label="published")
        plot.legend()
    low, high = plot.get_ylim()
    plot.set_ylim(min(0, max(low, -0.02)), min(high, 1.02))
    return plot


def _drop(summary: Sequence[Row]) -> Axes:
    """The right-hand axis of the paper's figure 3, with the paired interval on the same scale."""
    plot, baseline = _against_conditions(summary, "Drop in MAP, %"), summary[0]["map"]
    drops = [-(row["map_change_percent"] or 0) for row in summary]
    _points(plot, summary, drops, [100 * (row["map_change_ci"] or 0) / baseline for row in summary])
    plot.axhline(0, color=charts.MUTED, linewidth=0.8)
    return plot


def _histogram(bins: Sequence[Row]) -> Axes:
    plot = charts.axes("Clips per label", "Labels")
    for split, shift in (("train", -0.2), ("test", 0.2)):
        places = [place + shift for place in range(len(bins))]
        plot.bar(places, [row[f"{split}_labels"] for row in bins], 0.4, label=split)
    plot.set_xticks(range(len(bins)), [row["clips"] for row in bins], rotation=45 * (len(bins) > 5))
    plot.legend()
    return plot


def _against_conditions(summary: Sequence[Row], y_title: str) -> Axes:
    if summary[0]["kind"] == "corruption":
        return charts.axes("Corruption rate r, %", y_title)
    plot = charts.axes("Training set", y_title)
    plot.set_xticks(_places(summary), [condition_title(row["condition"]) for row in summary])
    plot.set_xlim(-0.5, len(summary) - 0.5)
    return plot


def _places(summary: Sequence[Row]) -> list[float]:
    return [place if row["rate"] is None else row["rate"] for place, row in enumerate(summary)]


def _points(
    plot: Axes, summary: Sequence[Row], values: Sequence[float], intervals: Sequence[float | None]
) -> None:
    line = "o" if summary[0]["kind"] == "wild" else "o-"
    errors = [interval or 0 for interval in intervals]
    plot.errorbar(
        _places(summary),
        values,
        errors,
        fmt=line,
        color=OURS,
        elinewidth=1,
        capsize=3,
        label="here",
    )
