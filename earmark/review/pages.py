"""Templates as responses. The site borrows the report's style sheet, macros and sections."""

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, PlainTextResponse
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from earmark.report.layout import cell


def clock_time(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


_templates = Environment(
    loader=ChoiceLoader([PackageLoader("earmark.review"), PackageLoader("earmark.report")]),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(cell=cell, clock_time=clock_time)


def page(request: Request, name: str, status: int = 200, /, **context: object) -> Response:
    is_owner = getattr(request.state, "is_owner", False)
    html = _templates.get_template(f"{name}.html").render(context, here=name, is_owner=is_owner)
    return HTMLResponse(html, status)


def refusal(request: Request, status: int, reason: str) -> Response:
    """A page for a person, and just the sentence for the listening page's script."""
    if request.method == "GET":
        return page(request, "refusal", status, reason=reason)
    return PlainTextResponse(reason, status)
