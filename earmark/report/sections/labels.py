"""AP per label for the leading runs, and the best and worst labels where there are many."""

from earmark.report.reports import Context, Reports, Row, grouped
from earmark.report.sections.runs import leaders

_RUNS_ACROSS = 4


def gather(reports: Reports) -> Context | None:
    leading = leaders(reports, _RUNS_ACROSS)
    scored = grouped(reports.rows("label_ap"), "dataset")
    extremes = grouped(reports.rows("best_and_worst"), "dataset")
    test_sets = [
        {
            "scored": scored[name],
            "runs": dict(enumerate(runs)),
            "labels": _side_by_side(scored[name], runs, "ap"),
            "heard": _side_by_side(scored[name], runs, "human_ap"),
            "extremes": [row for row in extremes[name] if row["run"] == runs[0]],
        }
        for name, runs in leading.items()
        if name in scored
    ]
    return {"test_sets": test_sets, "at_most": _RUNS_ACROSS} if test_sets else None


def _side_by_side(scored: list[Row], runs: list[str], column: str) -> list[dict[str | int, object]]:
    """A row per label, in the best run's order. Runs go by position: one may be named "label"."""
    by_run = grouped(scored, "run")
    labels: dict[str, dict[str | int, object]] = {}
    blank: dict[str | int, object] = dict.fromkeys(range(len(runs)))
    for position, run in enumerate(runs):
        for row in by_run.get(run, []):
            if row[column] is not None:
                cells = labels.setdefault(row["label"], {**blank, "label": row["label"]})
                cells[position] = row[column]
    return list(labels.values())
