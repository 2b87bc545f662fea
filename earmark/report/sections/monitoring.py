"""The section on stored events: how many an hour, night by night, at each station."""

from dataclasses import dataclass
from itertools import pairwise

from earmark.report import charts
from earmark.report.charts import Chart
from earmark.report.queries import Context, ReportReader, Row

_MAX_CHARTS = 12
_MAX_NIGHTS = 366
_BAR, _SILENT, _NOT_HEARD = charts.PALETTE[0], charts.PALETTE[2], "#eceef1"


@dataclass(frozen=True)
class Panel:
    total: Row
    chart: Chart
    is_cropped: bool  # Whether there are earlier nights than those drawn.


def gather_monitoring(reports: ReportReader) -> Context | None:
    if not (totals := reports.rows("event_rates")):
        return None
    nights: dict[tuple[str, ...], list[Row]] = {_series(row): [] for row in totals[:_MAX_CHARTS]}
    for row in reports.rows("events_by_night"):
        nights.get(_series(row), []).append(row)
    panels = []
    for total, rows in zip(totals, nights.values(), strict=False):
        recent = [row for row in rows if (rows[-1]["night"] - row["night"]).days < _MAX_NIGHTS]
        panels.append(Panel(total, _draw(recent), len(recent) < len(rows)))
    return {"totals": totals, "panels": panels}


def _series(row: Row) -> tuple[str, ...]:
    return row["run"], row["station"], row["label"]


def _draw(rows: list[Row]) -> Chart:
    """A silent night gets a dot, and one that was not listened to is shaded."""
    from matplotlib.dates import date2num

    rate, hours = charts.new_stacked_axes("night of", ["events an hour", "hours"])
    first, last = rows[0]["night"], rows[-1]["night"]
    nights = [row["night"] for row in rows]
    width = 0.8 if (last - first).days < 60 else 1
    rate.bar(nights, [row["per_hour"] for row in rows], width, color=_BAR)
    hours.bar(nights, [row["hours"] for row in rows], width, color="#9aa3ae")
    legend = {}
    if silent := [row["night"] for row in rows if not row["events"]]:
        rate.plot(silent, [0] * len(silent), "o", color=_SILENT, ms=3, clip_on=False, zorder=3)
        legend["monitored, no event"] = _SILENT
    days = date2num(nights)  # type: ignore[no-untyped-call]
    for before, after in pairwise(days):
        if after - before > 1:
            for ax in (rate, hours):
                ax.axvspan(before + 0.5, after - 0.5, color=_NOT_HEARD, lw=0, zorder=0)
            legend["not monitored"] = _NOT_HEARD
    rate.set_ylim(0, None if len(silent) < len(rows) else 1)
    margin = max(0.75, (7 - (last - first).days) / 2)  # So that a few nights' bars stay narrow.
    hours.set_xlim(days[0] - margin, days[-1] + margin)
    charts.use_date_x_axis(hours, first, last)
    hours.get_gridspec().set_height_ratios([3, 1])  # type: ignore[union-attr]
    return charts.to_chart(hours, legend)
