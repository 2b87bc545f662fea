"""The query-truth study's reports, laid out as the web-video paper gives them."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING

from earmark.report.exhibit import Exhibit, Table
from earmark.report.formats import for_reading
from earmark.report.reports import Reports, Row, grouped

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LISTENERS = {"human": "Listeners", "simulated": "Simulated raters"}
RANKINGS = {"segment": "every segment", "stretch": "each stretch once"}
_SHOWN_K = (5, 10, 20, 40)


def exhibit(reports: Reports, study: str) -> Exhibit:
    curves, accuracy, overall, left_out = (
        [row for row in reports.rows(name) if row["study"] == study]
        for name in ("query_truth", "accuracy", "segment_precision", "labels_left_out")
    )

    def figures() -> dict[str, "Axes"]:
        from earmark.report import truth_figures  # Loads matplotlib.

        return truth_figures.figures(curves, accuracy)

    pooled = [row for row in overall if row["label"] is None]
    tables = {
        "accuracy": Table(accuracy, _plain(accuracy, "run", "accuracy", "chance", "n_clips")),
        "all_segments": Table(overall, _plain(pooled, "run", "segments", "precision")),
        "precision_at_k": Table(curves, side_by_side(curves)),
    }
    if left_out:
        tables["labels_left_out"] = Table(left_out, labels_left_out(left_out))
    simulated = any(row["simulated"] for row in curves)
    caption = (
        "Precision is over judged segments, in audio that the model was not trained or validated "
        "on. Each row's figures are over the same labels. A gap is listeners less query, in points."
    )
    return Exhibit(tables, figures, caption + " Simulated." * simulated, simulated)


def by_run(curves: Iterable[Row]) -> dict[str | None, list[Row]]:
    """One crawl's rows. None is the runs combined, which for one run would be the same again."""
    runs = grouped(curves, "run")
    if len(runs) == 2:
        del runs[None]
    return runs


def labels_left_out(rows: Sequence[Row]) -> list[dict[str, str]]:
    """A row for each crawl, model and reason."""
    return [
        {"Crawl": crawl, "Model": run, "Labels left out": _names(its), "Why": reason}
        for (crawl, run, reason), its in groupby(rows, itemgetter("crawl", "run", "reason"))
    ]


def _names(rows: Iterable[Row]) -> str:
    return ", ".join(row["label"] for row in rows)


def side_by_side(curves: Sequence[Row]) -> list[dict[str, str]]:
    """A row for each model, ranking and a few K, with the query's figure beside the listeners'."""
    voted = {row["truth"] for row in curves if row["judged"]}
    lines = []
    for run, its_rows in by_run(curves).items():
        for level, rows in grouped(its_rows, "level").items():
            points = grouped(rows, "k")
            for k in sorted({min(k, max(points)) for k in _SHOWN_K}):
                names = {"Model": run or "(combined)", "Ranking": RANKINGS[level], "K": str(k)}
                lines.append(names | _figures(points[k], voted))
    return lines


def _figures(point: Sequence[Row], voted: set[str]) -> dict[str, str]:
    by_truth = {row["truth"]: row for row in point}
    query = by_truth["label"]["precision"]
    cells = {
        "Labels counted": str(max(row["labels"] for row in point)),
        "Query" if point[0]["labelled_by_query"] else "Labels": for_reading(query),
    }
    for truth in filter(voted.__contains__, LISTENERS):
        row = by_truth.get(truth, {"precision": None, "unjudged": None})
        heard = row["precision"]
        gap = "" if None in (query, heard) else f"{100 * (heard - query):+.1f}"
        cells[LISTENERS[truth]] = for_reading(heard)
        cells["Gap" if truth == "human" else "Simulated gap"] = gap
        if truth == "human":
            cells["Unjudged"] = for_reading(row["unjudged"])
    return cells


def _plain(rows: Sequence[Row], *columns: str) -> list[dict[str, str]]:
    titles = {"run": "Model", "n_clips": "Test clips", "precision": "Precision by query"}
    return [{titles.get(c, c.capitalize()): for_reading(row[c]) for c in columns} for row in rows]
