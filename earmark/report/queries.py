"""Running the named reports in `sql/reports`, the only source of the HTML report's numbers."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from earmark import sql
from earmark.workspace import WorkspaceDir, database

Row = dict[str, Any]
Context = dict[str, Any]
"""The variables of a section's template."""
# Views that several reports read, and that take longer to compute than to keep in memory.
_SHARED_VIEWS = (
    *database.COMMON_VIEWS,
    *("arrivals", "evaluations", "verdicts", "recent.judged_clips", "recent.metrics"),
    *("recent.scans", "seen_clips", "study_effects"),
)


@dataclass(frozen=True)
class ReportReader:
    """Runs named reports, and lists in `cited` those that returned rows."""

    workspace: WorkspaceDir
    session: database.Session
    cited: list[str] = field(default_factory=list)
    _results: dict[str, list[Row]] = field(default_factory=dict)  # Sections share reports.

    def rows(self, name: str) -> list[Row]:
        if name not in self._results:
            self._results[name] = self.session.rows(sql.report(name))
        rows = [dict(row) for row in self._results[name]]
        if rows and name not in self.cited:
            self.cited.append(name)
        return rows


@contextmanager
def read_reports(workspace: WorkspaceDir) -> Iterator[ReportReader]:
    """All that it reads is from one snapshot, so the reports agree while a crawl goes on."""
    with database.session(workspace, materialised=_SHARED_VIEWS) as session:
        yield ReportReader(workspace, session)


def group_by(rows: Iterable[Row], column: str) -> dict[Any, list[Row]]:
    """Rows by their value in one column, in the order that the report gave them."""
    groups: dict[Any, list[Row]] = {}
    for row in rows:
        groups.setdefault(row[column], []).append(row)
    return groups


def exclude_study_runs(rows: Iterable[Row]) -> list[Row]:
    """Drop the rows of runs that belong to a study, which has a section of its own."""
    return [row for row in rows if row["study"] is None]
