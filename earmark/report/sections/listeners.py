"""Each label's precision on the blind sample, and how far the raters agree."""

from itertools import groupby
from operator import itemgetter

from earmark.report.reports import Context, Reports, Row

_WHO = {"human": "people", "simulated": "simulated raters"}


def gather(reports: Reports) -> Context | None:
    labels = map(_readable, reports.rows("crawl_precision"))
    samples = [list(rows) for _, rows in groupby(labels, itemgetter("dataset", "truth"))]
    judged = [rows for rows in samples if any(row["judged"] for row in rows)]
    agreement = [row | {"who": _WHO[row["truth"]]} for row in reports.rows("agreement")]
    return {"samples": judged, "agreement": agreement} if judged or agreement else None


def _readable(row: Row) -> Row:
    interval = f"{row['low']:.2f}–{row['high']:.2f}" if row["judged"] else None
    return row | {"who": _WHO[row["truth"]], "interval": interval}
