"""Precision@K over segments, by the query and by listeners."""

from itertools import groupby
from operator import itemgetter

from earmark.report import charts, truth_figures, truth_tables
from earmark.report.reports import Context, Reports, grouped


def gather(reports: Reports) -> Context | None:
    curves = reports.rows("query_truth")
    pooled = [row for row in reports.rows("segment_precision") if row["label"] is None]
    left_out = reports.rows("labels_left_out")
    crawls = []
    for (crawl, study), found in groupby(curves, itemgetter("crawl", "study")):
        rows = list(found)
        drawn = [
            (run, truth_tables.RANKINGS[level], charts.finish(truth_figures.precision_curves(its)))
            for run, of_run in truth_tables.by_run(rows).items()
            for level, its in grouped(of_run, "level").items()
        ]
        crawls.append(
            {
                "rows": rows,
                "study": study,
                "drawn": drawn,
                "figures": truth_tables.side_by_side(rows),
                "left_out": truth_tables.labels_left_out(
                    [row for row in left_out if (row["crawl"], row["study"]) == (crawl, study)]
                ),
                "has_votes": any(row["judged"] for row in rows if row["truth"] == "human"),
            }
        )
    return {"crawls": crawls, "pooled": pooled} if crawls else None
