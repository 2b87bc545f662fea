"""Where the page's numbers come from: the named reports in `sql/reports`, and nowhere else."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import duckdb

from earmark import sql
from earmark.workspace import Workspace

Row = dict[str, Any]
Context = dict[str, Any]
"""What a section hands to its template."""


@dataclass(frozen=True)
class Reports:
    """One section's way to the data. It notes what was asked, for the section to cite."""

    workspace: Workspace
    connection: duckdb.DuckDBPyConnection
    cited: list[str] = field(default_factory=list)

    def rows(self, name: str) -> list[Row]:
        found: list[Row] = self.connection.sql(sql.report(name)).to_arrow_table().to_pylist()
        if found and name not in self.cited:
            self.cited.append(name)
        return found


def grouped(rows: Iterable[Row], column: str) -> dict[Any, list[Row]]:
    """Rows by their value in one column, in the order that the report gave them."""
    groups: dict[Any, list[Row]] = {}
    for row in rows:
        groups.setdefault(row[column], []).append(row)
    return groups


def outside_studies(rows: Iterable[Row]) -> list[Row]:
    """A study's runs are many, and have a section of their own."""
    return [row for row in rows if row["study"] is None]
