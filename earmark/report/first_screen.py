"""The report's first screen: what arrived, what failed, how good the run is, what to do next."""

import shlex
from math import isclose
from statistics import mean

from earmark import sql
from earmark.maintenance.status import StatusRow, WorkspaceStatus
from earmark.report import answer_test, comparison
from earmark.report.formats import small_sample_warning
from earmark.report.queries import Context, ReportReader, Row, exclude_study_runs
from earmark.runs.catalog import EXTERNAL

_BY_QUERY = "agreement with the query"
_MAX_STEPS = 2


def gather(reports: ReportReader) -> Context:
    status = [row for row in WorkspaceStatus(reports.workspace).rows() if not row.study]
    night = next(iter(reports.rows("last_night_totals")), None)
    # After a night that only searched, the last failed downloads are an earlier night's.
    has_fetched = night and night["fetched"] + night["lost"] + night["pending"]
    failures = [row for row in reports.rows("failures") if row["last_night"] and has_fetched]
    run = _newest_run(reports)
    return {
        "night": night,
        "empty_labels": _empty_labels(reports),
        "problems": [row for row in status if _is_problem(row)],
        "failures": failures,
        "run": run,
        "taught": [test.headline for test in answer_test.of_latest_versions(reports.workspace)],
        "steps": dict(list(_next_steps(status, failures, run).items())[:_MAX_STEPS]),
    }


def _empty_labels(reports: ReportReader) -> list[str]:
    """Those that got no item last night. A background dataset's searches are not labels."""
    backgrounds = {row["background"] for row in reports.session.rows(sql.query("mix_backgrounds"))}
    rows = (row for row in reports.rows("last_night") if row["dataset"] not in backgrounds)
    return sorted({row["label"] for row in rows if row["label"] and not row["fetched"]})


def _is_problem(row: StatusRow) -> bool:
    """The job that is writing the report is still running, and is no problem."""
    if row.kind == "night":  # A failed night has a job's row too.
        return row.state == "died"
    return row.kind in ("problem", "job", "disk") and row.state not in (None, "running")


def _newest_run(reports: ReportReader) -> Row | None:
    """The last run to be trained, on its best ground truth: annotators, test labels, the query."""
    if not (tested := exclude_study_runs(reports.rows("run_history"))):
        return None
    name = max(tested, key=lambda row: row["trained_at"])["run"]
    results = [row for row in reports.rows("leaderboard") if row["run"] == name]
    if not results:  # Its latest version has not been evaluated.
        return None
    results += [
        row | {"map": row["human_map"], "n_clips": row["human_clips"], "measures": "listeners"}
        for row in results
        if row["human_map"] is not None and not small_sample_warning(row["human_clips"])
    ]
    best = max(
        results,
        key=lambda r: (r["measures"] == "listeners", r["measures"] != _BY_QUERY, r["n_clips"]),
    )
    versions = [
        comparison.format_row(row)
        for row in reports.rows("trend")
        if all(row[key] == best[key] for key in ("run", "dataset", "measures"))
    ]
    labels = [row for row in reports.rows("expected") if row["run"] == name]
    return best | {
        "interval": next((row["map_span"] for row in versions if _is_same(row, best)), None),
        "trend": comparison.conclusion(versions[0], versions[-1]) if versions[1:] else None,
        "weakest": min(labels, key=lambda row: row["recall"], default=None),
        "recall": mean(row["recall"] for row in labels) if labels else None,
    }


def _is_same(compared: Row, result: Row) -> bool:
    """A comparison of versions may leave out clips or labels, and then measures something else."""
    return compared["n_clips"] == result["n_clips"] and isclose(compared["map"], result["map"])


def _next_steps(status: list[StatusRow], failures: list[Row], run: Row | None) -> dict[str, str]:
    """Commands and their reasons, the most urgent first."""
    steps: dict[str, str] = {}
    for row in sorted(status, key=lambda row: not _is_problem(row)):
        if row.kind == "problem":
            steps.setdefault("earmark status", "says how to fix this")
        elif row.next and not any(row.next.startswith(f"{step} ") for step in steps):
            steps.setdefault(row.next, _reason(row))
    if any(row["outcome"] == "blocked" and row["pending"] for row in failures):
        steps.setdefault("earmark retry", "once the source's block has ended")
    if run and run["measures"] == _BY_QUERY:
        steps["earmark review"] = "to annotate the test clips"
    if run and run["model"] != EXTERNAL:
        steps[f"earmark detect {shlex.quote(run['run'])} FILE"] = "to try it on your own audio"
    return steps


def _reason(row: StatusRow) -> str:
    if _is_problem(row):
        reasons = {"disk": "to free space", "night": "to start the nights again"}
        return reasons.get(row.kind, "to finish the work that stopped")
    return f"{row.name} has no run yet" if row.state == "ready" else f"{row.name} is {row.state}"
