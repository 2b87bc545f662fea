"""The sections on test metrics: the leaderboard, AP per label, accuracy and Precision@K."""

from itertools import groupby
from operator import itemgetter

from earmark.report import answer_test, charts
from earmark.report.charts import Chart
from earmark.report.queries import Context, ReportReader, Row, exclude_study_runs, group_by

_MAX_RUN_COLUMNS = 4
_MAX_MATRIX_LABELS = 60
_MAX_LABELS_WITH_COUNTS = 20  # A larger confusion matrix has only shading.


def gather_expected(reports: ReportReader) -> Context | None:
    """Each probe's recall and false alarms at its threshold, by label."""
    runs = group_by(reports.rows("expected"), "run")
    return {"runs": runs} if runs else None


def gather_answers(reports: ReportReader) -> Context | None:
    tests = answer_test.of_latest_versions(reports.workspace)
    return {"tests": tests, "batches": reports.rows("answer_batches")} if tests else None


def gather_runs(reports: ReportReader) -> Context | None:
    """The leaderboard: one table of runs for each test set."""
    test_sets = group_by(exclude_study_runs(reports.rows("leaderboard")), "dataset")
    return {"test_sets": test_sets} if test_sets else None


def _best_runs(reports: ReportReader, max_runs: int) -> dict[str, list[str]]:
    """Each test set's best runs, best first. A chart of thirty runs would show nothing."""
    test_sets = group_by(exclude_study_runs(reports.rows("leaderboard")), "dataset")
    return {name: [row["run"] for row in rows[:max_runs]] for name, rows in test_sets.items()}


def gather_labels(reports: ReportReader) -> Context | None:
    """AP per label for the best runs, with the best and worst labels if there are many."""
    best_runs = _best_runs(reports, _MAX_RUN_COLUMNS)
    scored = group_by(reports.rows("label_ap"), "dataset")
    extremes = group_by(reports.rows("best_and_worst"), "dataset")
    test_sets = [
        {
            "scored": scored[name],
            "runs": dict(enumerate(runs)),
            "labels": _pivot_by_run(scored[name], runs, "ap"),
            "by_listeners": _pivot_by_run(scored[name], runs, "human_ap"),
            "extremes": [row for row in extremes[name] if row["run"] == runs[0]],
        }
        for name, runs in best_runs.items()
        if name in scored
    ]
    return {"test_sets": test_sets, "max_runs": _MAX_RUN_COLUMNS} if test_sets else None


def _pivot_by_run(scored: list[Row], runs: list[str], column: str) -> list[dict[str | int, object]]:
    """A row per label, in the best run's order. Runs go by position: one may be named "label"."""
    by_run = group_by(scored, "run")
    labels: dict[str, dict[str | int, object]] = {}
    blank: dict[str | int, object] = dict.fromkeys(range(len(runs)))
    for position, run in enumerate(runs):
        for row in by_run.get(run, []):
            if row[column] is not None:
                cells = labels.setdefault(row["label"], {**blank, "label": row["label"]})
                cells[position] = row[column]
    return list(labels.values())


def gather_accuracy(reports: ReportReader) -> Context | None:
    """Accuracy against chance, and the confusion matrix of the best run on each test set."""
    test_sets = group_by((r for r in reports.rows("accuracy") if not r["in_a_grid"]), "dataset")
    if not test_sets:
        return None
    confusions = group_by(reports.rows("confusion"), "dataset")
    panels = []
    for name, rows in test_sets.items():
        cells = [cell for cell in confusions[name] if cell["run"] == rows[0]["run"]]
        panels.append(
            (rows, _confusion_matrix(cells) if rows[0]["labels"] <= _MAX_MATRIX_LABELS else None)
        )
    return {"panels": panels}


def _confusion_matrix(cells: list[Row]) -> Chart:
    from matplotlib.colors import LinearSegmentedColormap

    labels = sorted({cell[side] for cell in cells for side in ("label", "predicted")})
    index = {label: number for number, label in enumerate(labels)}
    side_in = 2.6 + 0.17 * len(labels)
    ax = charts.new_axes("predicted", "label", (side_in, side_in))
    colour_map = LinearSegmentedColormap.from_list("", ["#e9f1f5", charts.PALETTE[0]])
    for cell in cells:
        x, y = index[cell["predicted"]], index[cell["label"]]
        ax.bar(x, 0.94, 0.94, y - 0.47, color=colour_map(cell["share"]))
        if len(labels) <= _MAX_LABELS_WITH_COUNTS:
            text_colour = "white" if cell["share"] > 0.55 else charts.INK
            ax.text(x, y, cell["clips"], ha="center", va="center", color=text_colour, size=8)
    names = list(map(charts.truncate, labels))
    ax.set_xticks(range(len(labels)), names, rotation=45, ha="right", rotation_mode="anchor")
    ax.set_yticks(range(len(labels)), names)
    ax.set(xlim=(-0.5, len(labels) - 0.5), ylim=(len(labels) - 0.5, -0.5))
    return charts.to_chart(ax)


def gather_precision(reports: ReportReader) -> Context | None:
    """Precision@K of the best runs: one chart for each test set and ground truth."""
    best_runs = _best_runs(reports, len(charts.PALETTE))
    curves = reports.rows("precision_curves") if best_runs else []
    shown = [row for row in curves if row["run"] in best_runs.get(row["dataset"], [])]
    measured = [
        list(rows) for _, rows in groupby(shown, itemgetter("measures", "dataset", "level"))
    ]
    panels = [(rows, _precision_curves(rows, best_runs[rows[0]["dataset"]])) for rows in measured]
    return {"panels": panels, "max_runs": len(charts.PALETTE)} if panels else None


def _precision_curves(rows: list[Row], best_runs: list[str]) -> Chart:
    ax, runs = charts.new_axes("K", "precision"), group_by(rows, "run")
    legend = charts.assign_colours(run for run in best_runs if run in runs)
    for run, colour in legend.items():
        charts.plot_line(ax, runs[run], ("k", "precision"), colour)
    ax.set_ylim(0, 1)
    charts.use_integer_x_axis(ax)
    return charts.to_chart(ax, legend)
