"""The report's sections, top to bottom.

A section is a module here, the template `templates/sections/NAME.html` and a line in `SECTIONS`.
Its `gather` returns the template's variables, or None when the workspace has nothing to show.
"""

from collections.abc import Callable
from dataclasses import dataclass

from earmark.report.reports import Context, Reports
from earmark.report.sections import runs


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    gather: Callable[[Reports], Context | None]


SECTIONS = (Section("runs", "Runs", runs.gather),)
