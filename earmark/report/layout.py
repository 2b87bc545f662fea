"""The page: each section's numbers poured into its template, in the order of `SECTIONS`."""

from dataclasses import dataclass
from datetime import datetime

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from earmark.progress import inflected
from earmark.redaction import redacted
from earmark.report import charts
from earmark.report.formats import caution
from earmark.report.reports import Reports
from earmark.report.sections import SECTIONS, Section
from earmark.workspace import Workspace, clock, database


@dataclass(frozen=True)
class Written:
    section: Section
    body: Markup
    cited: list[str]


def cell(value: object) -> object:
    """A value as a person reads it. Text is passed through, for the template to escape."""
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


def _fit_to_share(value: object) -> object:
    """An item's id may be its address, password and all. Markup has been through here already."""
    return redacted(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_templates = Environment(
    loader=PackageLoader("earmark.report"),
    autoescape=True,
    finalize=_fit_to_share,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(cell=cell, caution=caution, inflected=inflected)


def render(workspace: Workspace, stamp: str) -> str:
    written = []
    # One connection is one snapshot, so the sections agree while a crawl goes on.
    with database.connect(workspace) as connection, charts.style():
        (overview,) = Reports(workspace, connection).rows("overview")
        for section in SECTIONS:
            reports = Reports(workspace, connection)
            if context := section.gather(reports):
                body = _templates.get_template(f"sections/{section.name}.html").render(context)
                written.append(Written(section, Markup(body), reports.cited))
    return _templates.get_template("page.html").render(
        name=workspace.root.name, stamp=stamp, now=clock.now(), overview=overview, written=written
    )
