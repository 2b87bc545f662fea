"""The sections on progress: training curves, and each run's metrics across its versions."""

from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING

from earmark.report import charts, comparison
from earmark.report.charts import Chart
from earmark.report.queries import Context, ReportReader, Row, exclude_study_runs, group_by

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_RUNS = 9
_CURVES = {
    "train_loss": "training loss",
    "val_loss": "validation loss",
    "val_map": "validation mAP",
}
_TRUTH_COLOURS = {"label": charts.PALETTE[0], "human": charts.PALETTE[2]}


def gather_training(reports: ReportReader) -> Context | None:
    """The newest runs' training curves, with the best epoch marked."""
    runs = list(group_by(exclude_study_runs(reports.rows("training_curves")), "run").values())
    panels = [(epochs, _training_curves(epochs)) for epochs in runs[:_MAX_RUNS]]
    return {"panels": panels, "n_runs": len(runs)} if runs else None


def _training_curves(epochs: list[Row]) -> Chart:
    score, loss = charts.new_stacked_axes("epoch", ["mAP", "loss"])
    legend = dict(zip(_CURVES.values(), (charts.MUTED, *charts.PALETTE[1::-1]), strict=True))
    numbers = [row["epoch"] for row in epochs]
    kept = [index for index, row in enumerate(epochs) if row["kept"]]
    for (column, name), ax in zip(_CURVES.items(), (loss, loss, score), strict=True):
        values = [row[column] for row in epochs]
        ax.plot(numbers, values, "o-", color=legend[name], markevery=kept, ms=6, clip_on=False)
    for ax in (score, loss):
        for index in kept:
            ax.axvline(numbers[index], color=charts.MUTED, linewidth=0.8, linestyle=":")
        ax.set_ylim(0, 1 if ax is score else None)
    charts.use_integer_x_axis(loss)
    return charts.to_chart(loss, legend)


def gather_history(reports: ReportReader) -> Context | None:
    """Each run's metrics by version, on whichever test clips each version had."""
    runs = group_by(exclude_study_runs(reports.rows("run_history")), "run")
    panels = [
        (versions, _history_chart(versions))
        for rows in runs.values()
        for versions in group_by(rows, "dataset").values()
        if len(versions) > 1
    ]
    return {"panels": panels} if panels else None


def _history_chart(versions: list[Row]) -> Chart:
    ax, legend = charts.new_axes("version of the run", ""), charts.assign_colours(["mAP", "MAUC"])
    for metric, colour in legend.items():
        charts.plot_line(ax, versions, ("run_version", metric.lower()), colour)
    ax.set_ylim(0, 1)
    charts.use_integer_x_axis(ax)
    return charts.to_chart(ax, legend)


def gather_trend(reports: ReportReader) -> Context | None:
    """Each run's versions on the same test clips, with confidence intervals, if it has two."""
    rows = map(comparison.format_row, reports.rows("trend"))
    series = [list(each) for _, each in groupby(rows, itemgetter("run", "dataset", "truth"))]
    # Annotators come first, once they have judged enough clips for an interval.
    series.sort(key=lambda rows: (rows[0]["run"], rows[0]["dataset"], rows[0]["map_low"] is None))
    panels = [
        {
            "rows": versions,
            "answer": comparison.conclusion(versions[0], versions[-1]),
            "charts": _trend_charts(versions),
            "notes": [
                *comparison.sample_size_notes(versions),
                *comparison.exclusion_notes(versions[0]),
            ],
        }
        for versions in series
        if len(versions) > 1
    ]
    return {"panels": panels} if panels else None


def _trend_charts(versions: list[Row]) -> dict[str, Chart]:
    map_ax = _plot_trend(versions, "map")
    map_ax.set_ylim(top=min(1, map_ax.get_ylim()[1]))
    no_gain = dict.fromkeys(("gain", "gain_low", "gain_high"), 0.0)
    gain = _plot_trend([versions[0] | no_gain, *versions[1:]], "gain")
    gain.axhline(0, color=charts.MUTED, linewidth=0.8)
    by_title = {"mAP": map_ax, f"Change in mAP since version {versions[0]['run_version']}": gain}
    if any(row["background_hours"] for row in versions):
        by_title["False alarms an hour"] = alarms = _plot_trend(versions, "false_alarms_per_hour")
        alarms.set_ylim(0, max(1, alarms.get_ylim()[1]))
    return {title: charts.to_chart(ax) for title, ax in by_title.items()}


def _plot_trend(versions: list[Row], column: str) -> "Axes":
    """Plot a metric and its confidence band by night or, if two versions share one, by version."""
    nights = [row["trained_at"].date() for row in versions]
    by_night = nights == sorted(set(nights))
    ax = charts.new_axes("night (UTC)" if by_night else "version of the run", "")
    rows = [
        row | {"x": night if by_night else row["run_version"]}
        for row, night in zip(versions, nights, strict=True)
    ]
    colour = _TRUTH_COLOURS[versions[0]["truth"]]
    if with_interval := [row for row in rows if row.get(f"{column}_low") is not None]:
        x, low, high = (
            [r[key] for r in with_interval] for key in ("x", f"{column}_low", f"{column}_high")
        )
        ax.fill_between(x, low, high, color=colour, alpha=0.12, linewidth=0)
        ax.vlines(x, low, high, color=colour, alpha=0.45, linewidth=1.2)
    charts.plot_line(ax, rows, ("x", column), colour)
    if by_night:
        charts.use_date_x_axis(ax, nights[0], nights[-1])
    else:
        charts.use_integer_x_axis(ax)
    return ax
