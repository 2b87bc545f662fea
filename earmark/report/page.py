"""The report's file: writing it, and telling whether it still shows the workspace as it is."""

import re
from collections import Counter
from pathlib import Path

from earmark import sql
from earmark.workspace import Workspace, durable
from earmark.workspace.keys import key_of

# Every job adds to these, so a report that followed them would never be current.
_UNREPORTED_LEDGERS = ("jobs", "stages", "file_plans")
_HEAD_BYTES = 1024


def write_report(workspace: Workspace) -> Path:
    from earmark.report.layout import render  # Loads matplotlib, which `is_current` can do without.

    # Stamped first: a commit that lands while the page is drawn must leave it out of date.
    html = render(workspace, stamp(workspace))
    with durable.replacing(workspace.report) as draft:
        draft.write_text(html, encoding="utf-8", errors="replace")
    return workspace.report


def is_current(workspace: Workspace) -> bool:
    if not workspace.report.is_file():
        return False
    with workspace.report.open("rb") as file:
        return stamp(workspace).encode() in file.read(_HEAD_BYTES)


def stamp(workspace: Workspace) -> str:
    return key_of(_data(workspace), _design())


def _data(workspace: Workspace) -> object:
    """A ledger only grows, so its length identifies it however its parts have been merged."""
    committed, lengths = {}, Counter[str]()
    for part_id, part in workspace.store.parts().items():
        if not (stretch := re.fullmatch(r"(.+)#[0-9a-f]{32}", part_id)):
            committed[part_id] = part.files
        elif stretch[1] not in _UNREPORTED_LEDGERS:
            lengths[stretch[1]] += part.rows
    return committed, lengths


def _design() -> object:
    """The code, templates and queries that shape the page, so that an upgrade redraws it."""
    files = sorted(Path(__file__).parent.rglob("*"))
    sources = [file.read_text("utf-8") for file in files if file.suffix in (".py", ".html", ".css")]
    return sources, sql.folder("reports"), sql.folder("views")
