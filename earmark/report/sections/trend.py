"""Each run's versions on the same test clips, night by night, with their intervals."""

from itertools import groupby
from operator import itemgetter

from matplotlib.axes import Axes

from earmark.report import charts, standings
from earmark.report.charts import Chart
from earmark.report.reports import Context, Reports, Row

_COLOURS = {"label": charts.PALETTE[0], "human": charts.PALETTE[2]}


def gather(reports: Reports) -> Context | None:
    rows = map(standings.readable, reports.rows("trend"))
    series = [list(each) for _, each in groupby(rows, itemgetter("run", "dataset", "truth"))]
    # Listeners come first, once they have judged enough clips for an interval.
    series.sort(key=lambda rows: (rows[0]["run"], rows[0]["dataset"], rows[0]["map_low"] is None))
    series.sort(key=lambda rows: len(rows) == 1)  # A lone version has no trend to show.
    drawn = [
        {
            "rows": versions,
            "answer": standings.conclusion(versions[0], versions[-1]) if versions[1:] else None,
            "charts": _charts(versions),
            "notes": [*standings.notes(versions), *standings.omissions(versions[0])],
        }
        for versions in series
    ]
    return {"drawn": drawn} if drawn else None


def _charts(versions: list[Row]) -> dict[str, Chart]:
    quality = _plot(versions, "map")
    quality.set_ylim(top=min(1, quality.get_ylim()[1]))
    plots = {"MAP": quality}
    if len(versions) > 1:
        level = dict.fromkeys(("gain", "gain_low", "gain_high"), 0.0)
        gain = _plot([versions[0] | level, *versions[1:]], "gain")
        gain.axhline(0, color=charts.MUTED, linewidth=0.8)
        plots[f"Change in MAP since version {versions[0]['run_version']}"] = gain
    if any(row["background_hours"] for row in versions):
        plots["False alarms an hour"] = alarms = _plot(versions, "false_alarms_per_hour")
        alarms.set_ylim(0, max(1, alarms.get_ylim()[1]))
    return {title: charts.finish(plot) for title, plot in plots.items()}


def _plot(versions: list[Row], column: str) -> Axes:
    """By night or, where two versions share one, by number."""
    nights = [row["trained_at"].date() for row in versions]
    by_night = len(nights) > 1 and nights == sorted(set(nights))
    plot = charts.axes("night (UTC)" if by_night else "version of the run", "")
    rows = [
        row | {"x": night if by_night else row["run_version"]}
        for row, night in zip(versions, nights, strict=True)
    ]
    colour = _COLOURS[versions[0]["truth"]]
    if known := [row for row in rows if row.get(f"{column}_low") is not None]:
        x, low, high = ([r[key] for r in known] for key in ("x", f"{column}_low", f"{column}_high"))
        plot.fill_between(x, low, high, color=colour, alpha=0.12, linewidth=0)
        plot.vlines(x, low, high, color=colour, alpha=0.45, linewidth=1.2)
    charts.line(plot, rows, ("x", column), colour)
    if by_night:
        charts.days_along_x(plot, nights[0], nights[-1])
    else:
        charts.count_along_x(plot)
    return plot
