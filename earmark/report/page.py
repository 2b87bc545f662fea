"""The HTML report: rendering it, writing it, and telling whether it is up to date.

Every dry run of a pipeline calls `is_done`, so Jinja and the sections are imported only to render.
"""

import re
from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from markupsafe import Markup

from earmark import sql
from earmark.progress import inflect
from earmark.redaction import redact
from earmark.report import charts
from earmark.report.formats import small_sample_warning
from earmark.report.queries import read_reports
from earmark.workspace import WorkspaceDir, clock, filesystem
from earmark.workspace.keys import key_of

if TYPE_CHECKING:
    from jinja2 import Environment

# Every job appends to these, so a report that depended on them would never be up to date.
_UNREPORTED_LEDGERS = ("jobs", "stages", "file_plans")
_HEAD_BYTES = 1024  # The stamp is in a <meta> tag near the start of the file.


@dataclass(frozen=True)
class _RenderedSection:
    name: str
    title: str
    body: Markup
    cited: list[str]  # The named reports that its numbers come from.


def write_report(workspace: WorkspaceDir) -> Path:
    # The stamp is taken first, so that a commit during rendering leaves the report out of date.
    html = render(workspace, stamp(workspace))
    with filesystem.atomic_write(workspace.report) as tmp:
        tmp.write_text(html, encoding="utf-8", errors="replace")
    return workspace.report


def is_done(workspace: WorkspaceDir) -> bool:
    """Whether the report exists, and was rendered from the current data by the current code."""
    if not workspace.report.is_file():
        return False
    with workspace.report.open("rb") as file:
        return stamp(workspace).encode() in file.read(_HEAD_BYTES)


def stamp(workspace: WorkspaceDir) -> str:
    """A hash of everything that the report depends on."""
    return key_of(_data_state(workspace), _source_code())


def render(workspace: WorkspaceDir, stamp: str) -> str:
    from earmark.report import first_screen
    from earmark.report.sections import SECTIONS

    templates, rendered = _templates(), []
    with read_reports(workspace) as top, charts.style():
        (overview,), answers = top.rows("overview"), first_screen.gather(top)
        for section in SECTIONS:
            reports = replace(top, cited=[])
            if context := section.gather(reports):
                html = templates.get_template(f"sections/{section.name}.html").render(context)
                rendered.append(
                    _RenderedSection(section.name, section.title, Markup(html), reports.cited)
                )
    return templates.get_template("page.html").render(
        answers,
        name=workspace.root.name,
        stamp=stamp,
        now=clock.now(),
        overview=overview,
        cited=top.cited,
        sections=rendered,
    )


def format_cell(value: object) -> object:
    """The templates' `cell` filter. Text is passed through, for the template to escape."""
    match value:
        case None:
            return "–"
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float():
            return f"{value:.3f}" if abs(value) < 10 else f"{value:,.1f}"
        case datetime():
            return f"{value:%Y-%m-%d %H:%M}"
        case list():
            return ", ".join(map(str, value))
    return value


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader("earmark.report"),
        autoescape=True,
        finalize=_redact_value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        cell=format_cell, small_sample_warning=small_sample_warning, inflect=inflect
    )
    return templates


def _redact_value(value: object) -> object:
    """An item's id may be a URL with a password. `Markup` was redacted when it was rendered."""
    return redact(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _data_state(workspace: WorkspaceDir) -> object:
    """A ledger is append-only, so its row count identifies it however its parts were merged."""
    committed, lengths = {}, Counter[str]()
    for part_id, part in workspace.store.parts().items():
        if not (ledger := re.fullmatch(r"(.+)#[0-9a-f]{32}", part_id)):
            committed[part_id] = part.files
        elif ledger[1] not in _UNREPORTED_LEDGERS:
            lengths[ledger[1]] += part.rows
    return committed, lengths


def _source_code() -> object:
    """The code, templates and queries that shape the page, so that an upgrade redraws it."""
    files = sorted(Path(__file__).parent.rglob("*"))
    sources = [file.read_text("utf-8") for file in files if file.suffix in (".py", ".html", ".css")]
    return sources, sql.folder("reports"), sql.folder("views"), sql.folder("table_macros")
