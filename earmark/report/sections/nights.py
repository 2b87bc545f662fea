"""The morning's view of a nightly crawl: last night's yield, the growth so far, the failures."""

from earmark.report import charts
from earmark.report.charts import Chart
from earmark.report.reports import Context, Reports, Row, grouped


def gather(reports: Reports) -> Context | None:
    growth, last_night = reports.rows("growth"), reports.rows("last_night")
    # After one night, all of this would repeat the section on what was fetched and lost.
    if not last_night or len({row["night"] for row in (*growth, *last_night)}) < 2:
        return None
    grown = [nights for nights in grouped(growth, "dataset").values() if len(nights) > 1]
    return {
        "last_night": last_night,
        "drawn": [(nights, _growth(nights)) for nights in grown],
        "failures": reports.rows("failures"),
    }


def _growth(nights: list[Row]) -> Chart:
    in_all, new = charts.stacked_axes("", ["items in all", "new items"])
    charts.line(in_all, nights, ("night", "items"), charts.PALETTE[0])
    in_all.set_ylim(bottom=0)
    new.bar([row["night"] for row in nights], [row["new_items"] for row in nights])
    charts.days_along_x(new, nights[0]["night"], nights[-1]["night"])
    return charts.finish(new)
