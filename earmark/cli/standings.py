"""What `compare` prints."""

import pyarrow as pa

from earmark import sql
from earmark.cli.output import show, tell
from earmark.cli.summaries import SIMULATED, filled_columns
from earmark.progress import counted, say
from earmark.report import standings
from earmark.report.reports import Row, grouped
from earmark.runs import comparison
from earmark.runs.contest import Contest
from earmark.workspace import Workspace, database

_TITLES = {
    "listeners": "By listeners",
    "agreement with the query": "As agreement with the query",
    "test labels": "By the test labels",
}


def show_comparison(workspace: Workspace, planned: Contest, format: str) -> None:
    comparison.settle(workspace, planned)
    table = database.query(workspace, sql.lookup("comparison_result"), comparison=planned.id)
    rows = list(map(standings.readable, table.to_pylist()))
    if format == "table":
        for index, of_truth in enumerate(grouped(rows, "truth").values()):
            if index:
                tell()
            _show(of_truth)
    else:
        show(table, format)
    for line in standings.omissions(rows[0]):
        (tell if format == "table" else say)(line)


def _show(rows: list[Row]) -> None:
    first = rows[0]
    tell(
        f"{_TITLES[first['measures']]}, on {counted(first['n_clips'], 'test clip[s]')} of "
        f"{first['dataset']}@{first['version']} in {counted(first['n_groups'], 'group[s]')}, "
        f"with 95 % intervals{SIMULATED * first['simulated']}"
    )
    is_series = rows[-1]["baseline"] not in (None, first["name"])
    baseline = "row above" if is_series else first["name"]
    columns = {
        "run": [row["name"] for row in rows],
        "MAP": [_with(f"{row['map']:.3f}", row["map_span"]) for row in rows],
        f"change from {baseline}": [_with(row["change_text"], row["change_span"]) for row in rows],
        "verdict": [row["verdict"] for row in rows],
        "false alarms/h": [
            None if (rate := row["false_alarms_per_hour"]) is None else f"{rate:.1f}"
            for row in rows
        ],
    }
    show(filled_columns(pa.table(columns)))
    if len(rows) == 1:
        tell(f"There is nothing to compare {first['name']} with yet.")
    for row in rows[-1:] if is_series else rows[1:]:
        tell(standings.conclusion(first, row))
    for line in standings.notes(rows):
        tell(line)


def _with(figure: str | None, interval: str | None) -> str | None:
    return f"{figure} ({interval})" if interval else figure
