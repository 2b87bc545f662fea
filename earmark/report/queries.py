"""Running the named reports in `sql/reports`, the only source of the HTML report's numbers."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import duckdb
import pyarrow as pa

from earmark import sql
from earmark.workspace import WorkspaceDir

Row = dict[str, Any]
Context = dict[str, Any]
"""The variables of a section's template."""


@dataclass(frozen=True)
class ReportReader:
    """Runs named reports, and lists in `cited` those that returned rows."""

    workspace: WorkspaceDir
    connection: duckdb.DuckDBPyConnection
    cited: list[str] = field(default_factory=list)
    _results: dict[str, pa.Table] = field(default_factory=dict)  # Sections share reports.

    def rows(self, name: str) -> list[Row]:
        if name not in self._results:
            self._results[name] = self.connection.sql(sql.report(name)).to_arrow_table()
        rows: list[Row] = self._results[name].to_pylist()
        if rows and name not in self.cited:
            self.cited.append(name)
        return rows


def group_by(rows: Iterable[Row], column: str) -> dict[Any, list[Row]]:
    """Rows by their value in one column, in the order that the report gave them."""
    groups: dict[Any, list[Row]] = {}
    for row in rows:
        groups.setdefault(row[column], []).append(row)
    return groups


def exclude_study_runs(rows: Iterable[Row]) -> list[Row]:
    """Drop the rows of runs that belong to a study, which has a section of its own."""
    return [row for row in rows if row["study"] is None]
