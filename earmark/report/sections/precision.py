"""Precision@K of the leading runs, one chart for each test set and way of measuring."""

from itertools import groupby
from operator import itemgetter

from earmark.report import charts
from earmark.report.charts import Chart
from earmark.report.reports import Context, Reports, Row, grouped
from earmark.report.sections.runs import leaders


def gather(reports: Reports) -> Context | None:
    leading = leaders(reports, len(charts.PALETTE))
    curves = reports.rows("precision_curves") if leading else []
    shown = [row for row in curves if row["run"] in leading.get(row["dataset"], [])]
    measured = [
        list(rows) for _, rows in groupby(shown, itemgetter("measures", "dataset", "level"))
    ]
    drawn = [(rows, _curves(rows, leading[rows[0]["dataset"]])) for rows in measured]
    return {"drawn": drawn, "at_most": len(charts.PALETTE)} if drawn else None


def _curves(rows: list[Row], leading: list[str]) -> Chart:
    plot, runs = charts.axes("K", "precision"), grouped(rows, "run")
    legend = charts.colours(run for run in leading if run in runs)
    for run, colour in legend.items():
        charts.line(plot, runs[run], ("k", "precision"), colour)
    plot.set_ylim(0, 1)
    charts.count_along_x(plot)
    return charts.finish(plot, legend)
