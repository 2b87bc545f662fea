"""The tables and figures of the query-truth study, after Badlani et al. 2018.

It compares Precision@K under two ground truths: the search query, and annotators' votes.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING

from earmark.report import charts
from earmark.report.formats import format_value
from earmark.report.queries import Context, ReportReader, Row, group_by
from earmark.report.study_outputs import StudyOutputs, StudyTable
from earmark.workspace.keys import safe_file_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RATER_HEADINGS = {"human": "Annotators", "simulated": "Simulated annotators"}
_RANKINGS = {"segment": "every segment", "stretch": "no overlaps"}
_SHOWN_K = (5, 10, 20, 40)
_RATER_LEGENDS = {"human": "annotators", "simulated": "simulated annotators"}
_COLOURS = dict(zip(("label", "human", "simulated"), charts.PALETTE, strict=False))


def gather_section(reports: ReportReader) -> Context | None:
    """The HTML report's section on Precision@K over segments, for each crawl."""
    curves = reports.rows("query_truth")
    pooled = [row for row in reports.rows("segment_precision") if row["label"] is None]
    left_out = reports.rows("labels_left_out")
    crawls = []
    for (crawl, study), group in groupby(curves, itemgetter("crawl", "study")):
        rows = list(group)
        panels = [
            (run, _RANKINGS[level], charts.to_chart(plot_precision_curves(level_rows)))
            for run, run_rows in group_by_run(rows).items()
            for level, level_rows in group_by(run_rows, "level").items()
        ]
        crawls.append(
            {
                "rows": rows,
                "study": study,
                "panels": panels,
                "table": precision_table(rows),
                "left_out": excluded_labels_table(
                    [row for row in left_out if (row["crawl"], row["study"]) == (crawl, study)]
                ),
                "has_votes": any(row["judged"] for row in rows if row["truth"] == "human"),
            }
        )
    return {"crawls": crawls, "pooled": pooled} if crawls else None


def gather_outputs(reports: ReportReader, study: str) -> StudyOutputs:
    curves, accuracy, overall, left_out = (
        [row for row in reports.rows(name) if row["study"] == study]
        for name in ("query_truth", "accuracy", "segment_precision", "labels_left_out")
    )

    pooled = [row for row in overall if row["label"] is None]
    tables = {
        "accuracy": StudyTable(
            accuracy, _format_columns(accuracy, "run", "accuracy", "chance", "n_clips")
        ),
        "all_segments": StudyTable(
            overall, _format_columns(pooled, "run", "segments", "precision")
        ),
        "precision_at_k": StudyTable(curves, precision_table(curves)),
    }
    if left_out:
        tables["labels_left_out"] = StudyTable(left_out, excluded_labels_table(left_out))
    simulated = any(row["simulated"] for row in curves)
    caption = (
        "Precision is over judged segments, in audio that the model was not trained or validated "
        "on. Each row's metrics are over the same labels. A gap is annotators minus query, in "
        "percentage points."
    )
    figures = partial(_draw_figures, curves, accuracy)
    return StudyOutputs(tables, figures, caption + " Simulated." * simulated, simulated)


def group_by_run(curves: Iterable[Row]) -> dict[str | None, list[Row]]:
    """One crawl's rows by run. The key None holds the runs combined, if there are several."""
    runs = group_by(curves, "run")
    if len(runs) == 2:
        del runs[None]
    return runs


def excluded_labels_table(rows: Sequence[Row]) -> list[dict[str, str]]:
    """A row for each crawl, model and reason."""
    return [
        {"Crawl": crawl, "Model": run, "Labels left out": _join_labels(group), "Why": reason}
        for (crawl, run, reason), group in groupby(rows, itemgetter("crawl", "run", "reason"))
    ]


def _join_labels(rows: Iterable[Row]) -> str:
    return ", ".join(row["label"] for row in rows)


def precision_table(curves: Sequence[Row]) -> list[dict[str, str]]:
    """A row for each model, ranking and a few K, with precision by query and by annotators."""
    voted = {row["truth"] for row in curves if row["judged"]}
    lines = []
    for run, run_rows in group_by_run(curves).items():
        for level, rows in group_by(run_rows, "level").items():
            points = group_by(rows, "k")
            for k in sorted({min(k, max(points)) for k in _SHOWN_K}):
                names = {"Model": run or "(combined)", "Ranking": _RANKINGS[level], "K": str(k)}
                lines.append(names | _precision_cells(points[k], voted))
    return lines


def _precision_cells(point: Sequence[Row], voted: set[str]) -> dict[str, str]:
    by_truth = {row["truth"]: row for row in point}
    query = by_truth["label"]["precision"]
    cells = {
        "Labels counted": str(max(row["labels"] for row in point)),
        "Query" if point[0]["labelled_by_query"] else "Labels": format_value(query),
    }
    for truth in filter(voted.__contains__, _RATER_HEADINGS):
        row = by_truth.get(truth, dict.fromkeys(["precision", "judged", "unjudged", "votes"]))
        by_raters = row["precision"]
        gap = "" if None in (query, by_raters) else f"{100 * (by_raters - query):+.1f}"
        cells[_RATER_HEADINGS[truth]] = format_value(by_raters)
        cells["Gap" if truth == "human" else "Simulated gap"] = gap
        if truth == "human":
            cells |= {n.title(): format_value(row[n]) for n in ("judged", "unjudged", "votes")}
    return cells


def _format_columns(rows: Sequence[Row], *columns: str) -> list[dict[str, str]]:
    titles = {"run": "Model", "n_clips": "Test clips", "precision": "Precision by query"}
    return [{titles.get(c, c.capitalize()): format_value(row[c]) for c in columns} for row in rows]


def _draw_figures(curves: Sequence[Row], accuracy: Sequence[Row]) -> dict[str, Axes]:
    """The paper's figure 2, each model's part of figure 3, and figure 4."""
    figures = {}
    for run, rows in group_by(curves, "run").items():
        for level, level_rows in group_by(rows, "level").items():
            name = f"{level}-{safe_file_name(run) if run else 'combined'}"
            ax = figures[name] = plot_precision_curves(level_rows)
            ax.set_title(run or "combined", loc="left", fontsize=9)
    return figures | ({"accuracy": _plot_accuracy(accuracy)} if accuracy else {})


def plot_precision_curves(rows: Sequence[Row]) -> Axes:
    """One run's rows of `query_truth` at one level, or the combined ones: a line for each truth.

    A line is solid only as far as every segment has been judged, and dotted from there on.
    """
    ax = charts.new_axes("K", "Precision@K")
    names = {"label": "query" if rows[0]["labelled_by_query"] else "labels", **_RATER_LEGENDS}
    judged = group_by((row for row in rows if row["precision"] is not None), "truth")
    for truth, name in names.items():
        if curve := judged.get(truth):
            unjudged = f" ({curve[-1]['unjudged']:,} unjudged)" * bool(curve[-1]["unjudged"])
            complete = [row for row in curve if not row["unjudged"]]
            if complete:
                charts.plot_line(ax, complete, ("k", "precision"), _COLOURS[truth])
            if unjudged:
                charts.plot_line(ax, curve, ("k", "precision"), _COLOURS[truth])
                ax.lines[-1].set(linestyle=":", markerfacecolor="none")
            ax.lines[-1].set_label(name + unjudged)
    ax.set_ylim(0, 1)
    charts.use_integer_x_axis(ax)
    if judged:
        ax.legend()
    return ax


def _plot_accuracy(rows: Sequence[Row]) -> Axes:
    ax = charts.new_axes("Test split of", "Accuracy")
    for column, shift, colour in (("accuracy", -0.2, None), ("chance", 0.2, charts.MUTED)):
        positions, shares = [n + shift for n in range(len(rows))], [row[column] for row in rows]
        bars = ax.bar(positions, shares, 0.4, color=colour, label=column)
        ax.bar_label(bars, fmt="{:.1%}", fontsize=8)
    ax.set_xticks(range(len(rows)), [charts.truncate(row["dataset"]) for row in rows])
    ax.set(xlim=(-1, len(rows)), ylim=(0, 1.08))
    ax.legend()
    return ax
