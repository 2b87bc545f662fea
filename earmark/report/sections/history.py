"""A run's figures across its versions. A nightly pipeline adds one version a night."""

from earmark.report import charts
from earmark.report.charts import Chart
from earmark.report.reports import Context, Reports, Row, grouped, outside_studies


def gather(reports: Reports) -> Context | None:
    runs = grouped(outside_studies(reports.rows("run_history")), "run")
    drawn = [
        (versions, _progress(versions))
        for rows in runs.values()
        for versions in grouped(rows, "dataset").values()
        if len(versions) > 1
    ]
    return {"drawn": drawn} if drawn else None


def _progress(versions: list[Row]) -> Chart:
    plot, legend = charts.axes("version of the run", ""), charts.colours(["MAP", "MAUC"])
    for metric, colour in legend.items():
        charts.line(plot, versions, ("run_version", metric.lower()), colour)
    plot.set_ylim(0, 1)
    charts.count_along_x(plot)
    return charts.finish(plot, legend)
